import type { Artifact, OperationOptions, RuntimeContext } from '../spec/runtime.ts';
import { getCacheDirectory } from '../support/directories.ts';
import { getErrorMessage, KubelingError, UsageError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import { isMinorRelease } from '../support/semantic-version.ts';
import { settlePromises } from '../support/wait.ts';
import {
  type CachedBinary,
  findCachedBinary,
  findNearestCachedBinary,
  getCachedBinaryPath,
  listCachedBinaries,
} from './cache.ts';
import { findLatestVersion, getPlatform, isKubernetes, type Origin, PROGRAMS, type Release } from './catalog.ts';
import { isBinaryIntact } from './integrity.ts';
import { findInKubebuilderAssets } from './kubebuilder-assets.ts';
import { findInBinDir, findOnPath, resolveExecutable } from './local.ts';
import { getReportedVersion } from './reported-version.ts';

export interface BinaryRequest {
  name: string;
  version?: string;
  /** A user-supplied path. It takes precedence over every source. */
  binary?: string;
}

export interface SearchOptions extends OperationOptions {
  source?: RuntimeContext['source'];
}

type Source = SearchOptions['source'];

/** Resolves each program, downloading the missing ones. Results are in the order of `requests`. */
export async function findBinaries(requests: BinaryRequest[], options: SearchOptions): Promise<Artifact[]> {
  const plans = await Promise.all(requests.map((request) => resolveRequest(request, options)));
  const releases = plans.filter((plan): plan is Release => !('location' in plan));
  const apiserver = releases.find(({ name }) => name === APISERVER);
  const isEtcd = ({ name }: Release) => name === 'etcd';
  // The source of etcd depends on that of the apiserver, which is known beforehand unless conda-forge may supply it.
  if (apiserver && !options.source && canUseConda())
    await downloadMissing(
      releases.filter((each) => !isEtcd(each)),
      options,
    );
  const getOptions = (release: Release): SearchOptions =>
    apiserver && isEtcd(release) && needsOfficialEtcd(apiserver, release, options)
      ? { ...options, source: 'official' }
      : options;
  const groups = [...Map.groupBy(releases, (release) => getOptions(release).source)];
  await settlePromises(groups.map(([source, group]) => downloadMissing(group, { ...options, source })));
  return Promise.all(plans.map((plan) => ('location' in plan ? plan : resolveFromCache(plan, getOptions(plan)))));
}

/** Official Kubernetes binaries get the etcd that is paired with them, not conda-forge's older substitute. */
function needsOfficialEtcd(apiserver: Release, etcd: Release, { source }: SearchOptions): boolean {
  if (source || isOffline() || listCachedVersions(etcd.name).includes(etcd.version)) return false;
  return (findUsableCached(apiserver, source)?.origin ?? getFirstOrigin(source)) === 'official';
}

const getFirstOrigin = (source: Source): Origin => (source !== 'official' && canUseConda() ? 'conda' : 'official');

async function downloadMissing(releases: Release[], options: SearchOptions): Promise<void> {
  const missing = releases.filter((release) => !findUsableCached(release, options.source));
  if (!missing[0] || options.dryRun) return;
  const origins = getRemoteOrigins(options.source, `${missing[0].name} ${missing[0].version}`);
  await (await import('./remote.ts')).fillCache(missing, origins, options);
}

/** Downloads a damaged binary again, from its origin. The error names the file if that is not possible. */
async function repairBinary(name: string, { location, version, origin }: CachedBinary, options: SearchOptions) {
  const problem = `The cached binary ${location} is damaged`;
  if (options.dryRun || options.source === 'cache' || isOffline()) {
    throw new KubelingError(`${problem}. Run \`kubeling fetch\` with the same version while online.`);
  }
  options.onProgress?.(`${name} ${version}`, 'damaged in the cache, fetching it again');
  await (await import('./remote.ts')).fillCache([{ name, version }], [origin], options).catch((cause) => {
    options.signal.throwIfAborted();
    throw new KubelingError(`${problem}. Delete it.\n${getErrorMessage(cause)}`, { cause });
  });
}

/** Returns the newest patch of `minor` from the first source that has one. A dry run with none cached returns `.0`. */
export async function findLatestPatch(minor: string, options: SearchOptions): Promise<string> {
  const { source, dryRun } = options;
  const local = await getBinDirVersion(options);
  if (local?.startsWith(`${minor}.`)) return local;
  if (local) {
    throw new UsageError(
      `Kubernetes ${minor} was asked for, but KUBELING_BIN_DIR holds ${local}. Unset it, or ask for that version.`,
    );
  }
  const assetsVersion = (await findAsset(APISERVER, options))?.version;
  if (assetsVersion?.startsWith(`${minor}.`)) return assetsVersion;
  const cached = findLatestVersion(minor, listCachedVersions(APISERVER, source));
  const sourceIsForced = (source === 'conda' || source === 'official') && !isOffline();
  if (dryRun) return cached ?? `${minor}.0`;
  if (cached && !sourceIsForced) return cached;
  const origins = getRemoteOrigins(source, `Kubernetes ${minor}`);
  return (await import('./remote.ts')).findLatestRemotePatch(minor, origins, options);
}

/** Returns the path of kubectl for a Kubernetes release, or for any patch of a minor version. */
export async function findKubectl(kubeVersion: string, options: SearchOptions): Promise<string> {
  const name = 'kubectl';
  const version = isMinorRelease(kubeVersion)
    ? (findLatestVersion(kubeVersion, listCachedVersions(name, options.source)) ??
      (await findLatestPatch(kubeVersion, options)))
    : kubeVersion;
  const [kubectl] = await findBinaries([{ name, version }], options);
  return (kubectl as Artifact).location;
}

/** Returns the title of the source that would supply `release`, or throws the error that a download would. */
export async function findSourceTitle(release: Release, options: SearchOptions): Promise<string> {
  const origins = getRemoteOrigins(options.source, `${release.name} ${release.version}`);
  return (await import('./remote.ts')).findFirstSource(release, origins, options);
}

export const isOffline = (): boolean => !['', '0', 'false'].includes(process.env.KUBELING_OFFLINE ?? '');

export const canUseConda = (): boolean => getPlatform().os === 'linux' && findOnPath('micromamba') !== undefined;

export const listCachedVersions = (name: string, source?: Source): string[] => [
  ...new Set(listCachedBinaries(name, getCacheOrigins(source)).map(({ version }) => version)),
];

/** Returns the user-supplied binary, or else the release to take from the cache. */
async function resolveRequest(
  { name, version, binary }: BinaryRequest,
  options: SearchOptions,
): Promise<Artifact | Release> {
  const known = PROGRAMS.has(name);
  const location = binary ? resolveExecutable(name, binary) : findLocalBinary(name, options);
  if (location) return { location, version: await getReportedVersion(name, location, options) };
  if (!known || !version) throw new UsageError(`kubeling cannot fetch ${name}. Give its path as \`binary\`.`);
  // A binary that is missing from KUBELING_BIN_DIR must match the version of the apiserver there.
  const release = { name, version: (isKubernetes(name) && (await getBinDirVersion(options))) || version };
  // KUBEBUILDER_ASSETS is often set for another tool, so it never overrides the requested version.
  const asset = await findAsset(name, options);
  return asset?.version === release.version ? asset : release;
}

const findAsset = async (name: string, options: SearchOptions) =>
  (options.source ?? 'local') === 'local' ? findInKubebuilderAssets(name, options) : undefined;

/** Returns the versions of the apiserver and of etcd in KUBEBUILDER_ASSETS, or undefined if that is not a source. */
export async function getKubebuilderAssetVersions(
  options: SearchOptions,
): Promise<{ kubernetes?: string; etcd?: string } | undefined> {
  const isSource = process.env.KUBEBUILDER_ASSETS && (options.source ?? 'local') === 'local';
  if (!isSource || findLocalBinary(APISERVER, options)) return undefined;
  const [apiserver, etcd] = await Promise.all([findAsset(APISERVER, options), findAsset('etcd', options)]);
  return { kubernetes: apiserver?.version, etcd: etcd?.version };
}

const findLocalBinary = (name: string, { source = 'local' }: SearchOptions) =>
  source === 'local' ? findInBinDir(name) : undefined;

async function getBinDirVersion(options: SearchOptions): Promise<string | undefined> {
  const path = findLocalBinary(APISERVER, options);
  return path && getReportedVersion(APISERVER, path, options);
}

function getCacheOrigins(source: Source): Origin[] {
  if (source === 'local') return [];
  return source === 'conda' || source === 'official' ? [source] : ['official', 'conda'];
}

function findUsableCached(release: Release, source: Source) {
  const origins = getCacheOrigins(source);
  // The official source has every version, so it never needs a substitute.
  const takesNearest = source !== 'official' && (source === 'cache' || isOffline());
  return findCachedBinary(release, origins) ?? (takesNearest ? findNearestCachedBinary(release, origins) : undefined);
}

async function resolveFromCache(release: Release, options: SearchOptions): Promise<Artifact> {
  const { source } = options;
  const cached = findUsableCached(release, source);
  if (!cached) {
    return { location: getCachedBinaryPath(getFirstOrigin(source), release), version: release.version };
  }
  if (!(await isBinaryIntact(release.name, cached.location, options)))
    await repairBinary(release.name, cached, options);
  const location = resolveExecutable(release.name, cached.location);
  // conda-forge's Prometheus is built with no version in it.
  return { location, version: (await getReportedVersion(release.name, location, options)) ?? cached.version };
}

/** Returns the origins to download from, in order. Throws if `source` or offline mode allows none. */
function getRemoteOrigins(source: Source, subject: string): Origin[] {
  if (source === 'local') {
    const directory = process.env.KUBELING_BIN_DIR;
    const reason = directory ? `KUBELING_BIN_DIR (${directory}) does not have it` : 'KUBELING_BIN_DIR is not set';
    throw new KubelingError(
      `Cannot find ${subject}: the source is \`local\`, and ${reason}. Put it there, or choose another source.`,
    );
  }
  if (source === 'cache' || isOffline()) {
    const reason = source === 'cache' ? 'the source is `cache`' : 'KUBELING_OFFLINE is set';
    const versions = listCachedVersions(APISERVER, source).join(', ');
    throw new KubelingError(
      `${subject} is not in the cache (${getCacheDirectory()}), and ${reason}.\n` +
        (versions && `  The cache has Kubernetes ${versions}.\n`) +
        'Run `kubeling fetch` with the same version while online, or set KUBELING_BIN_DIR.',
    );
  }
  if (source === 'conda' && !canUseConda()) {
    throw new KubelingError(
      `Cannot get ${subject} from conda-forge: that needs Linux, and micromamba on PATH. Install it, or choose another source.`,
    );
  }
  if (source) return [source];
  return canUseConda() ? ['conda', 'official'] : ['official'];
}
