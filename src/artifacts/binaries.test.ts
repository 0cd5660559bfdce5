import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createAbortController } from '../support/wait.ts';
import { findBinaries, findLatestPatch, type SearchOptions } from './binaries.ts';
import { getPlatform } from './catalog.ts';
import { getOfficialUrls, parseChecksum } from './official.ts';
import { parseVersion } from './reported-version.ts';

// Retry delays would only slow these tests.
vi.mock('p-retry', async (original) => {
  const { default: pRetry } = await original<typeof import('p-retry')>();
  return { default: (work: () => unknown, options: object) => pRetry(work, { ...options, minTimeout: 1 }) };
});

type Handler = (response: ServerResponse, request: IncomingMessage) => void;

const { arch } = getPlatform();
const KUBECTL = `/release/v1.30.2/bin/linux/${arch}/kubectl`;
const kubectl = { name: 'kubectl', version: '1.30.2' };
const script = (says: string) => `#!/bin/sh\necho run >> "$0.runs"\necho '${says}'\n`;
const sha256 = (content: string | Uint8Array) => createHash('sha256').update(content).digest('hex');
const options = (more: Partial<SearchOptions> = {}) => ({ signal: createAbortController().signal, ...more });

let directory: string;
let mirror: string;
let requests: string[];
const site = new Map<string, string | Uint8Array | Handler>();

async function listen(handler: Handler) {
  const server = createServer((request, response) => handler(response, request)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

const serve: Handler = (response, request) => {
  const { pathname } = new URL(request.url ?? '', mirror);
  requests.push(pathname);
  const content = site.get(pathname);
  if (typeof content === 'function') content(response, request);
  else if (content) response.end(content);
  else response.writeHead(404).end();
};

function publish(name: string, version: string, says = `Kubernetes v${version}`) {
  const path = `/release/v${version}/bin/linux/${arch}/${name}`;
  site.set(path, script(says)).set(`${path}.sha256`, sha256(script(says)));
}

function publishArchive(release: string, top: string, checksums: string, programs: Record<string, string>) {
  for (const [name, says] of Object.entries(programs)) program(`archive/${top}/${name}`, script(says));
  const archive = gzipSync(execFileSync('/usr/bin/tar', ['-c', top], { cwd: join(directory, 'archive') }));
  site.set(`${release}/${top}.tar.gz`, archive);
  site.set(`${release}/${checksums}`, `${'0'.repeat(64)}  other.zip\n${sha256(archive)}  ${top}.tar.gz\n`);
}

const publishEtcd = (version: string) =>
  publishArchive(`/etcd-io/etcd/releases/download/v${version}`, `etcd-v${version}-linux-${arch}`, 'SHA256SUMS', {
    etcd: `etcd Version: ${version}`,
    etcdctl: `etcdctl version: ${version}`,
  });

function program(name: string, text: string): string {
  const path = join(directory, name);
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text, { mode: 0o755 });
  return path;
}

function pretendToBe(machine: { platform: string; arch: string }) {
  vi.stubGlobal(
    'process',
    Object.create(process, { platform: { value: machine.platform }, arch: { value: machine.arch } }),
  );
}

const cachedFiles = () =>
  fs.readdirSync(join(directory, 'cache'), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());

beforeEach(async () => {
  directory = fs.mkdtempSync(join(tmpdir(), 'kubeling binarés-'));
  requests = [];
  site.clear();
  mirror = (await listen(serve)).url;
  const unset = ['KUBELING_BIN_DIR', 'KUBELING_OFFLINE', 'http_proxy', 'https_proxy', 'no_proxy'];
  for (const name of unset) for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, '');
  vi.stubEnv('KUBELING_CACHE', join(directory, 'cache'));
  vi.stubEnv('KUBELING_MIRROR', `${mirror}/`);
  vi.stubEnv('PATH', join(directory, 'path'));
  publish('kubectl', '1.30.2', 'Client Version: v1.30.2');
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  fs.rmSync(directory, { recursive: true });
});

describe('credentials in KUBELING_MIRROR', () => {
  const setUserinfo = (userinfo: string) => vi.stubEnv('KUBELING_MIRROR', mirror.replace('//', `//${userinfo}@`));

  test('are sent as a header to the mirror, and not to a redirect target', async () => {
    const authorizations: (string | undefined)[] = [];
    const content = site.get(KUBECTL);
    const storage = await listen((response, request) => {
      authorizations.push(request.headers.authorization);
      response.end(content);
    });
    site.set(KUBECTL, (response, request) => {
      authorizations.push(request.headers.authorization);
      response.writeHead(302, { location: storage.url }).end();
    });
    setUserinfo('ci:p@ss w%2Förd');
    await findBinaries([kubectl], options());
    expect(authorizations).toEqual([`Basic ${Buffer.from('ci:p@ss w/örd').toString('base64')}`, undefined]);
  });

  test.each([
    ['ci:hunter2', /\(redacted\)@127.*HTTP 404/],
    ['ci:hunter2@x y"z', /\(redacted\)@127.*HTTP 404/],
    ['ci:hunter2/x', /Percent-encode/],
  ])('%s is absent from the error', async (userinfo, expected) => {
    site.clear();
    setUserinfo(userinfo);
    const error = await findBinaries([kubectl], options()).catch((error) => error);
    expect(error.message).toMatch(expected);
    expect(error.message).not.toContain('hunter2');
  });
});

describe('the official downloads', () => {
  test('fill the cache once, and a warm call neither downloads nor runs anything', async () => {
    publishEtcd('3.5.21');
    publishArchive(
      '/prometheus/prometheus/releases/download/v3.5.0',
      `prometheus-3.5.0.linux-${arch}`,
      'sha256sums.txt',
      {
        prometheus: 'prometheus, version 3.5.0 (branch: HEAD)',
      },
    );
    const etcd = ['etcd', 'etcdctl'].map((name) => ({ name, version: '3.5.21' }));
    const requestedBinaries = [kubectl, ...etcd, { name: 'prometheus', version: '3.5.0' }];
    const progress: string[] = [];
    const found = await findBinaries(
      requestedBinaries,
      options({ onProgress: (...line) => progress.push(line.join(': ')) }),
    );
    expect(found.map(({ version }) => version)).toEqual(['1.30.2', '3.5.21', '3.5.21', '3.5.0']);
    expect(progress).toContain('kubectl 1.30.2: downloading, 100% of 1 MiB');
    expect(requests).toHaveLength(6);

    expect(await findBinaries(requestedBinaries, options())).toEqual(found);
    expect(requests).toHaveLength(6);
    for (const { location } of found) expect(fs.readFileSync(`${location}.runs`, 'utf8')).toBe('run\n');
  });

  test('follow redirects and undo a content encoding', async () => {
    const body = gzipSync(site.get(KUBECTL) as string);
    site.set('/cdn', (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(body));
    site.set(KUBECTL, (response) => response.writeHead(302, { location: '/cdn' }).end());
    expect(await findBinaries([kubectl], options())).toMatchObject([{ version: '1.30.2' }]);
  });

  const faults: [string, Handler, RegExp][] = [
    ['a 503', (response) => response.writeHead(503).end(), /HTTP 503/],
    ['a wrong checksum', (response) => response.end('tampered'), /checksum is [0-9a-f]{64}, but/],
    [
      'a download cut short',
      (response) => response.writeHead(200, { 'content-length': 999 }).write('#!', () => response.destroy()),
      /closed/,
    ],
  ];

  test.each(faults)('retry after %s', async (_name, fault) => {
    const whole = site.get(KUBECTL) as string;
    site.set(KUBECTL, (...call) => site.set(KUBECTL, whole) && fault(...call));
    const [found] = await findBinaries([kubectl], options());
    expect(fs.readFileSync(found.location, 'utf8')).toBe(whole);
  });

  test.each(faults)('name the URL and cache nothing if %s persists', async (_name, fault, why) => {
    site.set(KUBECTL, fault);
    const { message } = await findBinaries([kubectl], options()).catch((error) => error);
    expect(message).toContain(`Cannot download ${mirror}${KUBECTL}:`);
    expect(message).toMatch(why);
    expect(cachedFiles()).toEqual([]);
  });

  test('do not retry a 404, and download nothing that has no checksum', async () => {
    site.delete(`${KUBECTL}.sha256`);
    await expect(findBinaries([kubectl], options())).rejects.toThrow(`${mirror}${KUBECTL}.sha256: HTTP 404`);
    site.set(`${KUBECTL}.sha256`, '<html>Sign in to this network</html>');
    await expect(findBinaries([kubectl], options())).rejects.toThrow('holds no SHA-256 checksum');
    expect(requests).toEqual([`${KUBECTL}.sha256`, `${KUBECTL}.sha256`]);
  });

  test('stop when aborted, and leave nothing', async () => {
    const controller = new AbortController();
    site.set(KUBECTL, (response) => response.write('#!', () => controller.abort(new Error('Interrupted.'))));
    await expect(findBinaries([kubectl], { signal: controller.signal })).rejects.toThrow('Interrupted.');
    expect(cachedFiles()).toEqual([]);
  });

  test('go through the proxy, unless NO_PROXY excludes the host', async () => {
    const proxied: unknown[] = [];
    const proxy = await listen((response, request) => proxied.push(request.url) && serve(response, request));
    vi.stubEnv('HTTP_PROXY', proxy.url.replace('http://', ''));
    await findBinaries([kubectl], options());
    expect(proxied).toEqual([`${mirror}${KUBECTL}.sha256`, mirror + KUBECTL]);

    vi.stubEnv('NO_PROXY', '127.0.0.1');
    publish('kube-scheduler', '1.30.2');
    await findBinaries([{ name: 'kube-scheduler', version: '1.30.2' }], options());
    expect(proxied).toHaveLength(2);
  });

  test('ask HTTPS_PROXY for a tunnel to an https site', async () => {
    const tunnels: unknown[] = [];
    const proxy = await listen(serve);
    proxy.server.on('connect', (request, socket) => tunnels.push(request.url) && socket.end('HTTP/1.1 407 No\r\n\r\n'));
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    vi.stubEnv('KUBELING_MIRROR', mirror.replace('http:', 'https:'));
    await expect(findBinaries([kubectl], options())).rejects.toThrow(/Cannot download https:.*407/);
    expect(tunnels).toContain(new URL(mirror).host);
  });

  test('name the directory if the cache cannot be written', async () => {
    vi.stubEnv('KUBELING_CACHE', join(program('a file', ''), 'cache'));
    await expect(findBinaries([kubectl], options())).rejects.toThrow(
      `Cannot write ${join(directory, 'a file', 'cache')}`,
    );
  });

  test('have etcdctl for a Mac in a zip, and no servers', async () => {
    pretendToBe({ platform: 'darwin', arch: 'arm64' });
    const release = '/etcd-io/etcd/releases/download/v3.6.10';
    const zip = zipSync({ 'etcd-v3.6.10-darwin-arm64/etcdctl': Buffer.from(script('etcdctl version: 3.6.10')) });
    site.set(`${release}/etcd-v3.6.10-darwin-arm64.zip`, zip);
    site.set(`${release}/SHA256SUMS`, `${sha256(zip)}  etcd-v3.6.10-darwin-arm64.zip`);
    const [found] = await findBinaries([{ name: 'etcdctl', version: '3.6.10' }], options());
    expect(fs.readFileSync(found.location, 'utf8')).toContain('etcdctl version');
    await expect(findBinaries([{ name: 'kube-apiserver', version: '1.30.2' }], options())).rejects.toThrow(
      '--runtime docker',
    );
  });

  test.each([
    ['linux', 'arm64', 'kube-apiserver', '1.34.3', 'dl.k8s.io/release/v1.34.3/bin/linux/arm64/kube-apiserver'],
    ['win32', 'x64', 'kubectl', '1.34.3', 'dl.k8s.io/release/v1.34.3/bin/windows/amd64/kubectl.exe'],
    ['darwin', 'arm64', 'kubectl', '1.20.15', 'dl.k8s.io/release/v1.20.15/bin/darwin/amd64/kubectl'],
    [
      'win32',
      'x64',
      'etcdctl',
      '3.5.21',
      'github.com/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-windows-amd64.zip',
    ],
  ])('have a URL on %s %s for %s %s', (platform, arch, name, version, address) => {
    vi.stubEnv('KUBELING_MIRROR', '');
    pretendToBe({ platform, arch });
    expect(getOfficialUrls({ name, version }).url).toBe(`https://${address}`);
  });
});

describe('conda-forge', () => {
  /** A micromamba that has Kubernetes 1.29.4 and 1.29.10, and etcd 3.4.9 and 3.4.16. */
  const installMicromamba = () =>
    program(
      'path/micromamba',
      `#!/bin/sh
PATH=/usr/bin:/bin
echo "$HOME|$MAMBA_ROOT_PREFIX|$CONDA_PKGS_DIRS|$*" >> "$0.calls"
case "$1 $3" in
  "search etcd") echo '{"result":{"pkgs":[{"version":"3.4.9"},{"version":"3.4.16"}]}}' ;;
  search*) echo '{"result":{"pkgs":[{"version":"1.29.4"},{"version":"1.29.10"}]}}' ;;
  *) mkdir -p "$5/bin"
     for name in kube-apiserver kube-controller-manager kube-scheduler kubectl etcd etcdctl; do
       printf '#!/bin/sh\\n' > "$5/bin/$name"
     done ;;
esac`,
    );

  test('comes first, with its nearest etcd, and works inside the cache on that channel alone', async () => {
    const micromamba = installMicromamba();
    const version = await findLatestPatch('1.29', options());
    const servers = ['kube-apiserver', 'kube-scheduler'].map((name) => ({ name, version }));
    const found = await findBinaries([...servers, { name: 'etcd', version: '3.5.21' }], options());
    expect(found.map(({ version }) => version)).toEqual(['1.29.10', '1.29.10', '3.4.16']);
    expect(requests).toEqual([]);
    const calls = fs.readFileSync(`${micromamba}.calls`, 'utf8').trim().split('\n');
    expect(calls.filter((call) => call.includes('|create'))).toHaveLength(2);
    for (const [home, root, packages, args] of calls.map((call) => call.split('|'))) {
      for (const path of [home, root, packages]) expect(path).toContain(join(directory, 'cache'));
      expect(args).toMatch(/--override-channels --channel conda-forge$/);
    }
  });

  test("is queried once for each etcd, and another release's is taken only offline", async () => {
    const micromamba = installMicromamba();
    const versionFor = async (version: string) =>
      (await findBinaries([{ name: 'etcd', version }], options()))[0].version;
    expect([await versionFor('3.4.13'), await versionFor('3.6.10')]).toEqual(['3.4.9', '3.4.16']);
    fs.rmSync(micromamba);
    expect([await versionFor('3.4.13'), await versionFor('3.6.10')]).toEqual(['3.4.9', '3.4.16']);
    publishEtcd('3.5.21');
    expect(await versionFor('3.5.21')).toBe('3.5.21');
    vi.stubEnv('KUBELING_OFFLINE', '1');
    expect(await versionFor('3.5.24')).toBe('3.5.21');
  });

  test('falls back to the official source for a version that it lacks, unless it is forced', async () => {
    installMicromamba();
    await expect(findBinaries([kubectl], options({ source: 'conda' }))).rejects.toThrow('It has: 1.29.4, 1.29.10');
    expect((await findBinaries([kubectl], options()))[0].location).toContain('official');
  });

  test('is skipped, with its cached binaries, when the official source is forced', async () => {
    installMicromamba();
    publishEtcd('3.5.21');
    const etcd = [{ name: 'etcd', version: '3.5.21' }];
    expect(await findBinaries(etcd, options())).toMatchObject([{ version: '3.4.16' }]);
    expect(await findBinaries(etcd, options({ source: 'official' }))).toMatchObject([{ version: '3.5.21' }]);
    expect(await findBinaries(etcd, options())).toMatchObject([{ version: '3.5.21' }]);
  });

  test('does not supply etcd for an apiserver from the official source', async () => {
    installMicromamba();
    publish('kube-apiserver', '1.30.2');
    publishEtcd('3.5.21');
    const findEtcdVersion = async (version: string) =>
      (
        await findBinaries(
          [
            { name: 'etcd', version: '3.5.21' },
            { name: 'kube-apiserver', version },
          ],
          options(),
        )
      )[0].version;
    expect([await findEtcdVersion('1.29.4'), await findEtcdVersion('1.30.2')]).toEqual(['3.4.16', '3.5.21']);
  });

  test('has its own failure shown beside the next one', async () => {
    program('path/micromamba', '#!/bin/sh\necho "no route to the channel" >&2\nexit 1');
    await expect(findBinaries([{ ...kubectl, version: '1.30.9' }], options())).rejects.toThrow(
      /no route to the channel\n.*HTTP 404/,
    );
  });
});

describe("the user's own binaries", () => {
  test('take precedence, report their version, and are run again only after they change', async () => {
    const binary = program('mine/apiserver', script('Kubernetes v1.31.1+k3s1'));
    const requestedBinaries = [{ name: 'kube-apiserver', version: '1.34.3', binary }];
    for (const source of [undefined, 'official'] as const) {
      expect(await findBinaries(requestedBinaries, options({ source }))).toEqual([
        { location: binary, version: '1.31.1' },
      ]);
    }
    expect(fs.readFileSync(`${binary}.runs`, 'utf8')).toBe('run\n');
    program('mine/apiserver', script('Kubernetes v1.32.0-rc.1'));
    expect(await findBinaries(requestedBinaries, options())).toEqual([{ location: binary, version: '1.32.0-rc.1' }]);
  });

  test('are not run if kubeling does not know the program', async () => {
    const binary = program('operator', script('Kubernetes v1.0.0'));
    expect(await findBinaries([{ name: 'operator', binary }], options())).toEqual([{ location: binary }]);
    expect(fs.existsSync(`${binary}.runs`)).toBe(false);
  });

  test('are rejected with the reason if they cannot run', async () => {
    const find = (binary: string) => findBinaries([{ name: 'etcd', binary }], options());
    fs.writeFileSync(join(directory, 'plain'), '');
    await expect(find(join(directory, 'absent'))).rejects.toThrow('does not exist');
    await expect(find(join(directory, 'plain'))).rejects.toThrow('chmod +x');
    await expect(find(directory)).rejects.toThrow('is not a file');
    vi.stubEnv('KUBELING_BIN_DIR', join(directory, 'absent'));
    await expect(findBinaries([kubectl], options())).rejects.toThrow('KUBELING_BIN_DIR');
  });

  test('in KUBELING_BIN_DIR set the version of those that it lacks', async () => {
    vi.stubEnv('KUBELING_BIN_DIR', dirname(program('bin/kube-apiserver', script('Kubernetes v1.30.2'))));
    const requestedBinaries = [{ name: 'kubectl', version: '1.34.3' }];
    await expect(findBinaries(requestedBinaries, options({ source: 'local' }))).rejects.toThrow('does not have it');
    expect(await findBinaries(requestedBinaries, options())).toMatchObject([{ version: '1.30.2' }]);
    expect(await findLatestPatch('1.30', options())).toBe('1.30.2');
    await expect(findLatestPatch('1.3', options())).rejects.toThrow('KUBELING_BIN_DIR holds 1.30.2');
  });
});

test('offline, the cache is used and no request is sent', async () => {
  site.set('/release/stable-1.30.txt', 'v1.30.14\n');
  expect(await findLatestPatch('1.30', options())).toBe('1.30.14');
  for (const version of ['1.30.2', '1.30.10']) {
    publish('kube-apiserver', version);
    await findBinaries([{ name: 'kube-apiserver', version }], options());
  }
  expect(await findLatestPatch('1.30', options({ source: 'official' }))).toBe('1.30.14');
  requests = [];
  vi.stubEnv('KUBELING_OFFLINE', '1');
  expect(await findLatestPatch('1.30', options({ source: 'official' }))).toBe('1.30.10');
  await expect(findLatestPatch('1.31', options())).rejects.toThrow(/KUBELING_OFFLINE.*\n.*has Kubernetes .*1\.30\.2/);
  await expect(findBinaries([kubectl], options())).rejects.toThrow('kubeling fetch');
  expect(requests).toEqual([]);
});

test('a dry run fetches and writes nothing', async () => {
  const binary = program('etcd', script('etcd Version: 3.5.1'));
  const found = await findBinaries([kubectl, { name: 'etcd', binary }], options({ dryRun: true }));
  expect(found.map(({ version }) => version)).toEqual(['1.30.2', '3.5.1']);
  expect(await findLatestPatch('1.30', options({ dryRun: true }))).toBe('1.30.0');
  expect([requests, fs.existsSync(join(directory, 'cache'))]).toEqual([[], false]);
  expect(await findBinaries([kubectl], options())).toEqual([found[0]]);
});

test.each([
  ['Client Version: version.Info{Major:"1", Minor:"18", GitVersion:"v1.18.8", GoVersion:"go1.13.15"}', '1.18.8'],
  ['I0102 09:53:38.262735 registry.go:150] Registering\nKubernetes v1.18.8', '1.18.8'],
  ['Client Version: v1.34.3\nKustomize Version: v5.7.1', '1.34.3'],
  ['Kubernetes v0.0.0-master+$Format:%H$', undefined],
  ['prometheus, version  (branch: , revision: )\n  go version: go1.17.6', undefined],
])('the version in %j is %s', (output, version) => {
  expect(parseVersion(output)).toBe(version);
});

test('checksum lists are read in each form that sha256sum writes', () => {
  const [mine, other] = ['a'.repeat(64), 'b'.repeat(64)];
  for (const text of [mine, `${mine}\r\n`, `${other}  x.sig\r\n${mine} *x\r\n`, `${mine.toUpperCase()}  ./x`]) {
    expect(parseChecksum(text, 'x')).toBe(mine);
  }
  expect(parseChecksum(`${other}  y`, 'x')).toBeUndefined();
});

describe.each([
  ['with a checksum', false],
  ['without a checksum, as 0.1.0 cached it', true],
])('a damaged binary %s', (_name, isOldCache) => {
  async function cacheAndDamage() {
    const [{ location }] = await findBinaries([kubectl], options());
    if (isOldCache) fs.rmSync(`${location}.sha256`);
    fs.writeFileSync(location, isOldCache ? '' : `${script('Client Version: v1.30.2')}#`);
    return location;
  }

  test('is downloaded again', async () => {
    const location = await cacheAndDamage();
    expect(await findBinaries([kubectl], options())).toEqual([{ location, version: '1.30.2' }]);
    expect(fs.readFileSync(location, 'utf8')).toBe(site.get(KUBECTL));
  });

  test('is named in the error if it cannot be downloaded', async () => {
    const location = await cacheAndDamage();
    site.clear();
    await expect(findBinaries([kubectl], options())).rejects.toThrow(`${location} is damaged`);
    vi.stubEnv('KUBELING_OFFLINE', '1');
    await expect(findBinaries([kubectl], options())).rejects.toThrow(`${location} is damaged`);
  });
});
