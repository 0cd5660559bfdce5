import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { getPids, getStateDirectory } from '../support/inspect.ts';
import { createScratchDirectory, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { configMap, pod } from '../support/objects.ts';

const name = 'removal';
const FOUR_NODES = ['node-0', 'node-1', 'node-2', 'node-3'];
const args = ['-e', 'setInterval(() => {}, 1000)'];
const config = { nodes: 4, components: { extra: { binary: process.execPath, args } } };

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ name, ...config });
});
beforeEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const runCli = async (...args: string[]) => (await kubeling([...args, '--name', name])).stdout;
const applyConfig = (config: object, ...flags: string[]) =>
  runCli('apply', 'cluster', '--config', writeConfigFile(config), ...flags);
const getNodeUids = async () =>
  Object.fromEntries((await cluster.list('nodes')).map(({ metadata }) => [metadata.name, metadata.uid]));
const getNodeNames = async () => Object.keys(await getNodeUids());

test('scaling removes a node only when the count falls, and names it', async () => {
  await cluster.remove('node/node-1');
  const before = await getNodeUids();
  expect(await runCli('scale', 'node', '--replicas', '3')).not.toContain('Removed');
  expect(await getNodeUids()).toEqual(before);
  expect(await runCli('scale', 'node', '--replicas', '2')).toContain('Removed nodes: node-3\n');
  await cluster.scaleNodes(3);
  expect(await getNodeNames()).toEqual(['node-0', 'node-1', 'node-2']);
});

test("scaling neither counts nor removes a user's node with the group's label", async () => {
  const labels = { 'kubeling/group': 'node' };
  await cluster.apply(
    ['mine', 'node-4'].map((name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels } })),
  );
  await cluster.scaleNodes(5);
  expect(await getNodeNames()).toEqual(['mine', ...FOUR_NODES, 'node-4', 'node-5']);
  await cluster.scaleNodes(0);
  expect(await getNodeNames()).toEqual(['mine', 'node-4']);
});

test('scaling first restarts a simulator that another release started', async () => {
  const recordFile = join(getStateDirectory(name), 'cluster.json');
  const record = JSON.parse(readFileSync(recordFile, 'utf8'));
  writeFileSync(
    recordFile,
    JSON.stringify({ ...record, specsBuiltBy: '0.1.0', fingerprints: { ...record.fingerprints, simulator: 'other' } }),
  );
  const before = await getPids(name);
  await runCli('scale', 'node', '--replicas', '4');
  const after = await getPids(name);
  expect(Object.keys(after).filter((component) => after[component] !== before[component])).toEqual(['simulator']);
});

test('an apply that fails on a manifest keeps the nodes, their pods and the data of a dropped component', async () => {
  await cluster.apply(pod('last', { spec: { nodeName: 'node-3' } }));
  const dataFile = join(getStateDirectory(name), 'components/extra/stored.txt');
  writeFileSync(dataFile, 'kept');
  const before = await getNodeUids();
  const manifests = [join(createScratchDirectory({ 'bad.json': configMap('Not_Valid') }), 'bad.json')];
  const nodes = [{ count: 1, taints: [{ key: 'evict', effect: 'NoExecute' }] }];
  await expect(applyConfig({ nodes, manifests })).rejects.toThrow(/Not_Valid.*earlier settings again/s);
  expect(await getNodeUids()).toEqual(before);
  expect((await cluster.get('node/node-0')).spec.taints).toBeUndefined();
  expect((await cluster.get('pod/last')).metadata.deletionTimestamp).toBeUndefined();
  expect(readFileSync(dataFile, 'utf8')).toBe('kept');
  expect(await cluster.components()).toContainEqual(expect.objectContaining({ name: 'extra', status: 'running' }));
});

test('--dry-run and the output name each removed node, also when the config is unchanged', async () => {
  await cluster.scaleNodes(6);
  expect(await applyConfig(config, '--dry-run')).toBe('# nodes: remove, with their pods\n- node-4\n- node-5');
  expect(await getNodeNames()).toHaveLength(6);
  const output = await applyConfig(config);
  expect(output).toContain('Removed nodes: node-4, node-5\n');
  expect(output).not.toContain('already matches');
  expect(await getNodeNames()).toEqual(FOUR_NODES);

  await cluster.stop();
  expect(await applyConfig({ nodes: 1 }, '--dry-run')).toContain('# nodes: unknown');
});
