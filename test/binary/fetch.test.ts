import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { create as tar } from 'tar';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { getJson } from '../support/inspect.ts';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';

// The real binaries, served on loopback in the layout of the official sites.
const arch = process.arch === 'x64' ? 'amd64' : process.arch;
const site = new Map<string, Buffer | string>();
const requests: string[] = [];
let stall: { path: string; onStall(): void } | undefined;
const server = createServer(({ url }, response) => {
  requests.push(url);
  if (url === stall?.path) response.write('the first bytes', stall.onStall);
  else response.writeHead(site.has(url) ? 200 : 404).end(site.get(url));
});
const releasePath = (name: string) => `/release/v1.34.3/bin/linux/${arch}/${name}`;
const sha256 = (content: Buffer) => createHash('sha256').update(content).digest('hex');

beforeAll(async () => {
  const real = JSON.parse((await kubeling(['fetch', '-o', 'json'])).stdout as string);
  const top = `etcd-v3.6.10-linux-${arch}`;
  const etcd = real.filter(({ name }) => name.startsWith('etcd')).map(({ location }) => location);
  for (const { name, location } of real.filter(({ name }) => name.startsWith('kube'))) {
    const content = readFileSync(location);
    site.set(releasePath(name), content).set(`${releasePath(name)}.sha256`, sha256(content));
  }
  const onWriteEntry = (entry: { path: string }) => Object.assign(entry, { path: `${top}/${basename(entry.path)}` });
  const archive = await buffer(tar({ gzip: { level: 0 }, preservePaths: true, onWriteEntry }, etcd));
  site.set(`/etcd-io/etcd/releases/download/v3.6.10/${top}.tar.gz`, archive);
  site.set('/etcd-io/etcd/releases/download/v3.6.10/SHA256SUMS', `${sha256(archive)}  ${top}.tar.gz\n`);
  site.set('/release/stable-1.34.txt', 'v1.34.3');
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => void server.close().closeAllConnections());

/** An empty cache, and no micromamba. */
const createEmptyEnvironment = () => ({
  KUBELING_CACHE: join(createScratchDirectory(), 'cache'),
  KUBELING_MIRROR: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  KUBELING_OFFLINE: '',
  PATH: '',
  no_proxy: '127.0.0.1',
});

test('several processes fill an empty cache while one is killed, and the cluster then starts offline', async () => {
  const env = createEmptyEnvironment();
  const victim = kubeling(['fetch'], { env });
  await new Promise<void>((onStall, onEarlyEnd) => {
    victim.catch(onEarlyEnd);
    stall = { path: releasePath('kube-apiserver'), onStall };
  });
  stall = undefined;
  const others = [[], [], ['--kube-version', '1.34', '--kube-version', 'v1.34.3']].map((flags) =>
    kubeling(['fetch', ...flags, '-o', 'json'], { env }),
  );
  await new Promise<void>((resolve) =>
    others[0].stderr.on('data', (text) => /waiting for another/.test(text) && resolve()),
  );
  victim.kill('SIGKILL');

  const [first, ...rest] = (await Promise.all(others)).map(({ stdout }) => JSON.parse(stdout as string));
  expect(rest).toEqual([first, first]);
  expect(first).toContainEqual({
    name: 'kubectl',
    version: '1.34.3',
    location: expect.stringContaining(env.KUBELING_CACHE),
  });
  expect(readdirSync(join(env.KUBELING_CACHE, 'v1', 'staging'))).toEqual([]);

  requests.length = 0;
  const offline = { env: { ...env, KUBELING_OFFLINE: '1' } };
  await kubeling(['create', 'cluster', '--kube-version', '1.34'], offline);
  expect((await kubeling(['kubectl', '--', 'get', '--raw', '/readyz'], offline)).stdout).toBe('ok');
  expect(await getJson('artifacts')).toContainEqual(first[0]);
  expect(requests).toEqual([]);
  await kubeling(['delete', 'cluster']);
});

test('a version that does not exist fails with its URL', async () => {
  const { exitCode, stderr } = await kubeling(['fetch', '--kube-version', '1.99'], {
    env: createEmptyEnvironment(),
    reject: false,
  });
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/http:.*\/release\/stable-1\.99\.txt: HTTP 404/)]);
});

test('doctor reports where missing binaries would come from, and fetches none', async () => {
  const env = createEmptyEnvironment();
  expect((await kubeling(['doctor', '--kube-version', '1.34'], { env })).stdout).toMatch(
    /binaries +ok +To be fetched from the official downloads/,
  );
  expect(existsSync(env.KUBELING_CACHE)).toBe(false);
  site.set('/release/stable-1.35.txt', 'v1.35.7');
  const { stdout } = await kubeling(['doctor', '--kube-version', '1.35'], { env, reject: false });
  expect(stdout).toMatch(/binaries +fail +Cannot get kube-apiserver 1\.35\.7/);
});

test('doctor reports every problem at once, each with its fix', async () => {
  const directory = createScratchDirectory({
    kubeconfig: 'users: [',
    file: '',
    'bin/etcd': '',
    'app.yaml': 'kind: Pod',
  });
  chmodSync(join(directory, 'bin/etcd'), 0o644);
  const env = {
    KUBECONFIG: join(directory, 'kubeconfig'),
    KUBELING_HOME: join(directory, 'file'),
    KUBELING_BIN_DIR: join(directory, 'bin'),
  };
  const { exitCode, stdout } = await kubeling(['doctor', '--manifests', join(directory, 'app.yaml'), '-o', 'json'], {
    env,
    reject: false,
  });
  const details = Object.fromEntries(
    JSON.parse(stdout as string).flatMap(({ check, status, detail }) => (status === 'fail' ? [[check, detail]] : [])),
  );
  expect(exitCode).toBe(1);
  expect(details).toMatchObject({
    binaries: expect.stringContaining('chmod +x'),
    state: expect.stringContaining('set KUBELING_HOME'),
    kubeconfig: expect.stringContaining('--kubeconfig'),
    manifests: expect.stringContaining('app.yaml:1'),
  });
});

test('doctor names a Docker engine that does not respond', async () => {
  const DOCKER_HOST = `unix://${join(createScratchDirectory(), 'docker.sock')}`;
  const { exitCode, stdout } = await kubeling(['doctor', '--runtime', 'docker'], {
    env: { DOCKER_HOST },
    reject: false,
  });
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining(DOCKER_HOST)]);
});
