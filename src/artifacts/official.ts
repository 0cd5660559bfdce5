import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { KubelingError, UsageError } from '../support/errors.ts';
import { compareVersions } from '../support/semantic-version.ts';
import { filterPrograms, getExecutableName, getPlatform, isKubernetes, PROGRAMS, type Release } from './catalog.ts';
import { type DownloadOptions, downloadFile, downloadText } from './download.ts';
import type { RemoteSource } from './source.ts';
import { extractFiles } from './unpack.ts';

/** KUBELING_MIRROR replaces both hosts, whose paths do not collide. */
function getBaseUrl(host: string): string {
  const mirror = process.env.KUBELING_MIRROR;
  if (!mirror) return `https://${host}`;
  const url = URL.parse(mirror);
  // An unencoded delimiter in a password moves the rest of it into the path, where it would be sent and printed.
  if (!url || !/^https?:$/.test(url.protocol) || (url.pathname + url.search + url.hash).includes('@')) {
    throw new UsageError(
      'KUBELING_MIRROR must have the form http[s]://[USER:PASSWORD@]HOST[/PATH]. ' +
        'Percent-encode "/", "?" and "#" in USER and PASSWORD, and "@" in PATH.',
    );
  }
  return url.href.replace(/\/+$/, '');
}

const getProduct = (name: string) => PROGRAMS.get(name)?.product;

/** The first releases built for Apple silicon. */
const FIRST_ON_MAC_ARM: Record<string, string> = { kubectl: '1.21.0', etcdctl: '3.5.6' };

/** macOS and Windows on Arm can run amd64 binaries, which are used where no native build is known to exist. */
function getArchitecture({ name, version }: Release): string {
  const { os, arch } = getPlatform();
  if (os === 'linux' || arch !== 'arm64') return arch;
  return os === 'darwin' && compareVersions(version, FIRST_ON_MAC_ARM[name] ?? version) >= 0 ? arch : 'amd64';
}

/** Returns the URLs of a release and of its checksum. */
export function getOfficialUrls({ name, version }: Release): { url: string; checksums: string } {
  const { os } = getPlatform();
  const arch = getArchitecture({ name, version });
  if (isKubernetes(name)) {
    const url = `${getBaseUrl('dl.k8s.io')}/release/v${version}/bin/${os}/${arch}/${getExecutableName(name)}`;
    return { url, checksums: `${url}.sha256` };
  }
  const [repository, archive, checksums] =
    getProduct(name) === 'etcd'
      ? ['etcd-io/etcd', `etcd-v${version}-${os}-${arch}.${os === 'linux' ? 'tar.gz' : 'zip'}`, 'SHA256SUMS']
      : ['prometheus/prometheus', `prometheus-${version}.${os}-${arch}.tar.gz`, 'sha256sums.txt'];
  const directory = `${getBaseUrl('github.com')}/${repository}/releases/download/v${version}`;
  return { url: `${directory}/${archive}`, checksums: `${directory}/${checksums}` };
}

export const officialSource: RemoteSource = {
  title: 'the official downloads',

  getDownloadName: ({ name, version }) => `${isKubernetes(name) ? name : getProduct(name)} ${version}`,

  async fetch(release, directory, { signal, onProgress }) {
    const downloadOptions = {
      signal,
      onProgress: (text: string) => onProgress?.(officialSource.getDownloadName(release), text),
    };
    const sha256 = await fetchChecksum(release, downloadOptions);
    const { url } = getOfficialUrls(release);
    const file = join(directory, basename(url));
    await downloadFile(url, file, sha256, downloadOptions);
    if (isKubernetes(release.name)) return [{ ...release, file }];

    const names = filterPrograms(({ product }) => product === getProduct(release.name));
    await extractFiles(file, names.map(getExecutableName), directory);
    const programs = names.map((name) => ({
      name,
      version: release.version,
      file: join(directory, getExecutableName(name)),
    }));
    if (!existsSync(join(directory, getExecutableName(release.name))))
      throw new KubelingError(`${url} holds no ${release.name}.`);
    return programs.filter((program) => existsSync(program.file));
  },

  check: (release, { signal }) => fetchChecksum(release, { signal }),

  async findLatestPatch(minor, { signal }) {
    const url = `${getBaseUrl('dl.k8s.io')}/release/stable-${minor}.txt`;
    const version = /^v(\d+\.\d+\.\d+)$/.exec((await downloadText(url, { signal })).trim())?.[1];
    if (!version?.startsWith(`${minor}.`)) throw new KubelingError(`${url} does not name a release of ${minor}.`);
    return version;
  },
};

async function fetchChecksum(release: Release, downloadOptions: DownloadOptions): Promise<string> {
  if (release.name.startsWith('kube-') && getPlatform().os !== 'linux') {
    throw new KubelingError(`${release.name} is published for Linux only. Use --runtime docker.`);
  }
  const { url, checksums } = getOfficialUrls(release);
  const sha256 = parseChecksum(await downloadText(checksums, downloadOptions), basename(url));
  if (!sha256) throw new KubelingError(`${checksums} holds no SHA-256 checksum for ${basename(url)}.`);
  return sha256;
}

/** Parses a bare checksum, or the line for `fileName` in the output of sha256sum. */
export function parseChecksum(text: string, fileName: string): string | undefined {
  for (const [, checksum, named] of text.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t]*$/gim)) {
    if (!named || basename(named) === fileName) return checksum?.toLowerCase();
  }
  return undefined;
}
