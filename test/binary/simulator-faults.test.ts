import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getPids, getStatus } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { deployment, pod } from '../support/objects.ts';
import { findCondition, isReady, listWarnings, POLL_OPTIONS, pollUntil } from '../support/simulation.ts';

describe('with pod CIDRs for two nodes of five pods, and a short grace period', () => {
  const name = 'faults';
  const networking = { podSubnet: '10.1.0.0/28', nodeCidrMaskSize: 29 };
  const extraArgs = { 'node-monitor-grace-period': '2s', 'node-monitor-period': '200ms' };
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await createCluster({ name, networking, components: { 'kube-controller-manager': { extraArgs } } });
  });
  afterAll(() => cluster?.delete());

  const runCli = (...args: string[]) => kubeling([...args, '--name', name]);
  const waitForObject = (ref: string, predicate) => cluster.waitFor(ref, predicate, POLL_OPTIONS);
  const listMetricsResources = () => kubectl(cluster, ['api-resources', '--api-group=metrics.k8s.io', '-o', 'name']);
  const runPods = async (...names: string[]) => {
    await cluster.apply(names.map((each) => pod(each, { spec: { nodeName: 'node-0' } })));
    return Promise.all(names.map(async (each) => (await waitForObject(`pod/${each}`, isReady)).status.podIP));
  };

  test('after a kill, start cluster fixes discovery, and addresses stay unique until they run out', async () => {
    const before = await runPods('a', 'b', 'c');
    process.kill((await getPids(name)).simulator, 'SIGKILL');
    await pollUntil(() => getStatus(name)).toBe('degraded');
    await expect(cluster.failNode('node-0')).rejects.toThrow(`kubeling start cluster --name ${name}`);
    await runCli('start', 'cluster');
    expect(await listMetricsResources()).toContain('pods.metrics.k8s.io');
    const all = [...before, ...(await runPods('d', 'e'))];
    expect(all.toSorted()).toEqual([2, 3, 4, 5, 6].map((host) => `10.1.0.${host}`));

    await cluster.apply(pod('f', { spec: { nodeName: 'node-0' } }));
    const { status } = await waitForObject('pod/f', (each) => each.status.containerStatuses);
    expect(status.phase).toBe('Pending');
    await pollUntil(() => listWarnings(cluster, 'f')).toContainEqual(
      expect.stringMatching(/^FailedCreatePodSandBox: .*no IP address is free in 10.1.0.0\/29/),
    );
    const full = await cluster.checkpoint();
    await cluster.remove('pod/b');
    expect((await waitForObject('pod/f', isReady)).status.podIP).toBe(before[1]);

    await cluster.restore(full);
    expect((await cluster.get('pod/b')).status.podIP).toBe(before[1]);
    expect((await cluster.get('pod/f')).status.podIP).toBeUndefined();
  });

  test('a full pod subnet rejects more nodes before it creates any', async () => {
    await expect(cluster.scaleNodes(3)).rejects.toThrow('10.1.0.0/28 has pod CIDRs for 1 more');
    expect(await cluster.list('nodes')).toHaveLength(1);
  });

  test('after a stall past the grace period, the lease, the node and its pods return', async () => {
    const { simulator } = await getPids(name);
    const getLease = () => cluster.get('lease/node-0', { namespace: 'kube-node-lease' });
    process.kill(simulator, 'SIGSTOP');
    let stalledAt: string;
    try {
      await waitForObject('node/node-0', (each) => findCondition(each, 'Ready').status === 'Unknown');
      await waitForObject('pod/a', (each) => !isReady(each));
      stalledAt = (await getLease()).spec.renewTime;
    } finally {
      process.kill(simulator, 'SIGCONT');
    }
    await waitForObject('node/node-0', (each) => isReady(each) && !each.spec.taints);
    await waitForObject('pod/a', isReady);
    await pollUntil(async () => (await getLease()).spec.renewTime).not.toBe(stalledAt);
  });

  test('a reset brings back a metrics API that a test deleted', async () => {
    await cluster.remove('apiservice/v1beta1.metrics.k8s.io');
    await cluster.reset();
    expect(await listMetricsResources()).toContain('pods.metrics.k8s.io');
  });

  test('the metrics API is withdrawn when the simulator is stopped or disabled', async () => {
    const countApiServices = async () => (await cluster.list('apiservices')).filter(({ spec }) => spec.service).length;
    await runCli('stop', 'component', 'simulator');
    expect(await countApiServices()).toBe(0);
    await runCli('start', 'component', 'simulator');
    expect(await countApiServices()).toBe(1);
    const components = { 'kube-controller-manager': { extraArgs }, simulator: { enabled: false } };
    await runCli('apply', 'cluster', '--config', writeConfigFile({ networking, components }));
    expect(await countApiServices()).toBe(0);
    await expect(runCli('scale', 'node', '--replicas', '2')).rejects.toThrow('components.simulator.enabled is false');
  });
});

test("nodes from another cluster's snapshot are served by this cluster's simulator, under their rules", async () => {
  const file = join(createScratchDirectory(), 'saved');
  {
    await using first = await createCluster();
    await first.simulate({ outcome: 'crash-loop', restartDelay: '100ms', logs: 'carried over' });
    await first.apply(pod('web'));
    await first.waitFor('pod/web', ({ status }) => status.containerStatuses, POLL_OPTIONS);
    await first.saveSnapshot(file);
  }
  await using second = await createCluster({ fromSnapshot: file });
  expect(await kubectl(second, ['logs', 'web'])).toBe('carried over');
  const { restartCount } = (await second.get('pod/web')).status.containerStatuses[0];
  await second.waitFor(
    'pod/web',
    ({ status }) => status.containerStatuses[0].restartCount > restartCount,
    POLL_OPTIONS,
  );
});

test('on Kubernetes 1.18, with ranges from the controller-manager and no StorageClass', async () => {
  const components = { 'kube-controller-manager': { allocateNodeCidrs: true } };
  await using cluster = await createCluster({ kubeVersion: '1.18', nodes: 2, components, defaultStorageClass: false });
  expect(await cluster.list('storageclasses')).toEqual([]);
  const ranges = (await cluster.list('nodes')).map(({ spec }) => spec.podCIDR);
  expect(ranges.toSorted()).toEqual(['10.128.0.0/24', '10.128.1.0/24']);
  await cluster.apply(deployment('web', 1, { annotations: { 'kubeling/logs': 'hello' } }));
  await cluster.waitFor('deployment/web', ({ status }) => status.readyReplicas === 1, POLL_OPTIONS);
  const [{ metadata, spec, status }] = await cluster.list('pods');
  expect(status.podIP).toBe((await cluster.get(`node/${spec.nodeName}`)).spec.podCIDR.replace('0/24', '2'));
  expect(await kubectl(cluster, ['logs', metadata.name])).toBe('hello');
  expect(await kubectl(cluster, ['top', 'pod', metadata.name])).toMatch(/1m +1Mi/);
});
