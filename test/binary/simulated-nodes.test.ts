import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { deployment, pod } from '../support/objects.ts';
import { findCondition, getNodeAddress, isReady, POLL_OPTIONS, pollUntil } from '../support/simulation.ts';

const name = 'nodes';
const gpu = {
  name: 'gpu',
  count: 0,
  cpu: 8,
  zones: ['a', 'b'],
  labels: { pool: 'gpu' },
  taints: [{ key: 'gpu', effect: 'NoSchedule' as const }],
  resources: { 'nvidia.com/gpu': 2 },
};

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ name, nodes: [{ count: 2 }, gpu] });
});
beforeEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const runCli = (...args: string[]) => kubeling([...args, '--name', name]);
const waitForObject = (ref: string, predicate) => cluster.waitFor(ref, predicate, POLL_OPTIONS);
const listTaints = ({ spec }) => spec.taints?.map(({ key, effect }) => `${key}:${effect}`) ?? [];
const buildNode = (name: string, metadata = {}, rest = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, ...metadata },
  ...rest,
});

/** The nodes of an app's Ready pods. */
const listReadyPodNodes = async (app: string) =>
  (await cluster.list('pods', { labelSelector: { app } })).filter(isReady).map(({ spec }) => spec.nodeName);

/** A pod that starts on node-0, but may move. */
async function deployOnFirstNode() {
  const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-0'] }] };
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } };
  await cluster.apply(deployment('web', 1, { spec: { affinity } }));
  await pollUntil(() => listReadyPodNodes('web')).toEqual(['node-0']);
}

test('scaled nodes are Ready and schedulable on return, with addresses and ranges of their own', async () => {
  await runCli('scale', 'node', '--group', 'node', '--replicas', '30');
  const nodes = await cluster.list('nodes');
  expect(nodes.filter(isReady)).toHaveLength(30);
  expect(nodes.flatMap(listTaints)).toEqual([]);
  expect(new Set(nodes.map((each) => getNodeAddress(each, 'InternalIP'))).size).toBe(30);
  expect(new Set(nodes.map(({ spec }) => spec.podCIDR)).size).toBe(30);

  await cluster.apply(pod('last', { spec: { nodeName: 'node-29' } }));
  await waitForObject('pod/last', isReady);
  await cluster.scaleNodes(1, { group: 'node' });
  expect((await cluster.list('nodes')).map(({ metadata }) => metadata.name)).toEqual(['node-0']);
  expect(await cluster.list('pods')).toEqual([]);
});

test('a group has its capacity, labels, zones, taints and extended resources', async () => {
  await cluster.scaleNodes(3, { group: 'gpu' });
  const nodes = await cluster.list('nodes', { labelSelector: 'pool=gpu' });
  expect(nodes.map(({ metadata }) => metadata.labels['topology.kubernetes.io/zone'])).toEqual(['a', 'b', 'a']);
  expect(nodes.flatMap(listTaints)).toEqual(Array(3).fill('gpu:NoSchedule'));
  expect(nodes[0].status.allocatable).toMatchObject({ cpu: '8', 'nvidia.com/gpu': '2' });

  const containers = [{ name: 'app', image: 'app:1', resources: { limits: { 'nvidia.com/gpu': 2 } } }];
  await cluster.apply(pod('trainer', { spec: { containers, tolerations: [{ key: 'gpu', operator: 'Exists' }] } }));
  expect((await waitForObject('pod/trainer', isReady)).spec.nodeName).toMatch(/^gpu-/);
});

test('invalid requests are rejected with the fix', async () => {
  await expect(runCli('scale', 'node', '--replicas', '3')).rejects.toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('has the node groups node, gpu. Choose one with --group.'),
  });
  await expect(cluster.scaleNodes(1, { group: 'gpus' })).rejects.toThrow('Did you mean gpu?');
  await expect(cluster.scaleNodes(-1)).rejects.toThrow('replicas must be at least 0');
  await expect(cluster.failNode('node0')).rejects.toThrow('There is no node node0. Did you mean node-0?');
});

test("applied nodes are adopted, kwok's too, unless they opt out", async () => {
  const taints = [{ key: 'kwok.x-k8s.io/node', value: 'fake', effect: 'NoSchedule' }];
  const capacity = { cpu: '4', memory: '8Gi', pods: '10' };
  const status = { capacity, allocatable: capacity, nodeInfo: { kubeletVersion: 'fake' }, phase: 'Running' };
  await cluster.apply([
    pod('early', { spec: { nodeName: 'bare' } }),
    buildNode('real', { labels: { 'kubeling/simulate': 'false' } }),
    pod('untouched', { spec: { nodeName: 'real' } }),
    buildNode('bare'),
    buildNode('kwok', { annotations: { 'kwok.x-k8s.io/node': 'fake' } }, { spec: { taints }, status }),
  ]);
  const kwok = await waitForObject(
    'node/kwok',
    (each) => isReady(each) && each.spec.podCIDR && listTaints(each).length === 1,
  );
  expect(kwok).toMatchObject({ spec: { taints }, status: { allocatable: capacity, nodeInfo: status.nodeInfo } });
  await waitForObject('pod/early', isReady);
  expect(await kubectl(cluster, ['logs', 'early'])).toContain('simulated container');

  await cluster.scaleNodes(0, { group: 'node' });
  expect((await cluster.list('nodes')).map(({ metadata }) => metadata.name)).toEqual(['bare', 'kwok', 'real']);
  expect((await cluster.get('node/real')).status.conditions).toBeUndefined();
  expect((await cluster.get('pod/untouched')).status.phase).toBe('Pending');
  await expect(cluster.failNode('real')).rejects.toThrow('real is not simulated');
});

test('a pressure condition that a test sets is kept, and a Ready condition is reverted', async () => {
  const conditions = [
    { type: 'MemoryPressure', status: 'True' },
    { type: 'Ready', status: 'False' },
  ];
  await cluster.patch('node/node-0', { status: { conditions } }, { type: 'strategic', subresource: 'status' });
  expect(findCondition(await waitForObject('node/node-0', isReady), 'MemoryPressure').status).toBe('True');
});

test('kubectl drain moves the pods', async () => {
  await deployOnFirstNode();
  await kubectl(cluster, ['drain', 'node-0']);
  await pollUntil(() => listReadyPodNodes('web')).toEqual(['node-1']);
});

test("a failed node's pods are evicted and replaced, unless they tolerate that", async () => {
  await deployOnFirstNode();
  const tolerations = [{ key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute' }];
  await cluster.apply(pod('tolerant', { spec: { nodeName: 'node-0', tolerations } }));
  await waitForObject('pod/tolerant', isReady);

  await runCli('fail', 'node', 'node-0');
  const failed = await cluster.get('node/node-0');
  expect(findCondition(failed, 'Ready').status).toBe('Unknown');
  expect(listTaints(failed)).toContain('node.kubernetes.io/unreachable:NoSchedule');
  await pollUntil(() => listReadyPodNodes('web')).toEqual(['node-1']);
  const [evicted] = await cluster.list('pods', { labelSelector: 'app=web', fieldSelector: 'spec.nodeName=node-0' });
  expect(findCondition(evicted, 'DisruptionTarget').reason).toBe('DeletionByTaintManager');
  expect(isReady(await cluster.get('pod/tolerant'))).toBe(false);
  await expect(kubectl(cluster, ['logs', 'tolerant'])).rejects.toThrow('node node-0 has failed');

  await runCli('recover', 'node', 'node-0');
  expect(isReady(await cluster.get('node/node-0'))).toBe(true);
  expect(isReady(await cluster.get('pod/tolerant'))).toBe(true);
  await cluster.waitForDeletion(evicted, POLL_OPTIONS);
  await waitForObject('node/node-0', (each) => listTaints(each).length === 0);
});

test('the only node can fail too, evictAfter delays eviction, and a reset undoes failures and rules', async () => {
  await cluster.scaleNodes(1, { group: 'node' });
  await cluster.apply(pod('delayed'));
  await waitForObject('pod/delayed', isReady);
  await cluster.failNode('node-0', { evictAfter: '4m' });
  await waitForObject('node/node-0', (each) => listTaints(each).includes('node.kubernetes.io/unreachable:NoExecute'));
  const { metadata, spec } = await cluster.get('pod/delayed');
  expect(metadata.deletionTimestamp).toBeUndefined();
  expect(spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds)).toEqual([300, 240]);
  await cluster.simulate({ outcome: 'crash-loop' });

  await cluster.reset();
  await cluster.apply(pod('next', { spec: { nodeSelector: { 'kubernetes.io/hostname': 'node-0' } } }));
  await waitForObject('pod/next', isReady);
});

test('apply cluster changes groups in place', async () => {
  await cluster.apply(pod('stays', { spec: { nodeName: 'node-0' } }));
  await waitForObject('pod/stays', isReady);
  const nodes = [
    { count: 1, cpu: 64, labels: { tier: 'large' } },
    { name: 'edge', count: 1 },
  ];
  await runCli('apply', 'cluster', '--config', writeConfigFile({ nodes }));
  const [edge, changed, surplus] = await cluster.list('nodes');
  expect([edge.metadata.name, surplus]).toEqual(['edge-0', undefined]);
  expect(changed).toMatchObject({ metadata: { labels: { tier: 'large' } }, status: { allocatable: { cpu: '64' } } });
  expect(isReady(await cluster.get('pod/stays'))).toBe(true);
});
