import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { loadSettings } from '../config/load.ts';
import type { ClusterConfig } from '../config/schema/cluster.ts';
import { computePoolKey } from './pool-key.ts';

let directory: string;
const write = (name: string, content = '') => {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
};
const computeKey = async (config: ClusterConfig = {}, pool?: string) =>
  computePoolKey(await loadSettings(config), pool);

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'kubeling-pool-key-'));
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(directory, { recursive: true });
});

test('the key ignores the spelling of the config, the name and the timeout', async () => {
  const file = write('cluster.yaml', 'name: dev\nnodes: 1\ntimeout: 5m\nfeatureGates: { B: true, A: false }');
  expect(await computeKey({ config: file })).toEqual(await computeKey({ featureGates: { A: false, B: true } }));
});

test('other settings, pools and sources have other keys', async () => {
  const keys = [
    await computeKey(),
    await computeKey({ nodes: 2 }),
    await computeKey({ kubeVersion: '1.33' }),
    await computeKey({}, 'worker'),
  ];
  for (const variable of ['KUBELING_BIN_DIR', 'KUBELING_CACHE', 'KUBELING_MIRROR', 'DOCKER_HOST', 'DOCKER_CONTEXT']) {
    vi.stubEnv(variable, directory);
    keys.push(await computeKey());
  }
  expect(new Set(keys.map(({ key }) => key)).size).toBe(keys.length);
});

test('a manifest directory counts by its names and content, at any depth, and a symlink cycle terminates', async () => {
  mkdirSync(join(directory, 'deep'));
  symlinkSync(directory, join(directory, 'deep/loop'));
  write('deep/a.yaml', 'one');
  const now = () => computeKey({ manifests: [directory] });
  const first = await now();
  write('deep/a.yaml', 'one');
  expect(await now()).toEqual(first);

  const seen = [first];
  for (const change of [
    () => write('deep/a.yaml', 'two'),
    () => write('b.yaml'),
    () => renameSync(join(directory, 'b.yaml'), join(directory, 'c.yaml')),
  ]) {
    change();
    seen.push(await now());
  }
  expect(new Set(seen.map(({ fingerprint }) => fingerprint)).size).toBe(4);
  expect(new Set(seen.map(({ key }) => key)).size).toBe(1);
});

test.each<[string, (file: string) => ClusterConfig]>([
  ['a snapshot', (file) => ({ fromSnapshot: file })],
  ['a binary', (file) => ({ components: { etcd: { binary: file } } })],
  ['a file in a flag', (file) => ({ components: { 'kube-apiserver': { extraArgs: { 'token-auth-file': file } } } })],
  ['a file in an argument', (file) => ({ components: { mine: { binary: process.execPath, args: [`--in=${file}`] } } })],
])('%s counts by its content', async (_what, config) => {
  const before = await computeKey(config(write('file', 'one')));
  expect((await computeKey(config(write('file', 'two')))).fingerprint).not.toBe(before.fingerprint);
});

test('a replaced binary in KUBELING_BIN_DIR is detected without being read', async () => {
  vi.stubEnv('KUBELING_BIN_DIR', directory);
  truncateSync(write('etcd'), 2 ** 32);
  const before = await computeKey();
  expect(await computeKey()).toEqual(before);
  truncateSync(write('new'), 2 ** 32);
  renameSync(join(directory, 'new'), join(directory, 'etcd'));
  expect((await computeKey()).fingerprint).not.toBe(before.fingerprint);
});

test('a log that a component writes does not count', async () => {
  const config = (file: string) => ({ components: { 'kube-apiserver': { extraArgs: { 'audit-log-path': file } } } });
  expect(await computeKey(config(write('audit.log', 'one')))).toEqual(
    await computeKey(config(write('audit.log', 'two'))),
  );
});
