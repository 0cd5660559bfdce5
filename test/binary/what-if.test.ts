import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster, listClusters, WaitTimeoutError } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { buildNode, buildPodSpec, buildWorkload, buildZonalVolume, ZONE } from '../support/dumps.ts';
import { createScratchDirectory, createUniqueName, kubectl, kubeling } from '../support/kubeling.ts';
import { deployment, pod } from '../support/objects.ts';
import { pollUntil } from '../support/simulation.ts';

const GPU = 'nvidia.com/gpu';

const cluster = await createCluster({ name: createUniqueName(), nodes: 0 });
afterAll(() => cluster.delete());

const runCli = (args: string[], options = {}) =>
  kubeling([...args, '--name', cluster.name], { reject: false, ...options });
const formatLosses = ({ losses }) => losses.map(({ name, before, after }) => `${name} ${before} -> ${after}`).sort();
const getReasons = ({ after }) => Object.fromEntries(after.pendingPods.map(({ name, reason }) => [name, reason]));
const listVersions = () =>
  kubectl(cluster, ['get', 'nodes,pods,deploy', '-A', '-o', 'jsonpath={.items[*].metadata.resourceVersion}']);
const defineBudget = (name: string, fields: object) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name },
  spec: { selector: { matchLabels: { app: name } }, ...fields },
});

describe('with a zonal volume, budgets, anti-affinity and GPUs', () => {
  // Each node has 4 CPUs. a-0 has 2 GPUs, and b-0 has 1.
  const [a, b, c] = [2, 1, 0].map((count, index) => {
    const zone = 'abc'[index];
    return buildNode(`${zone}-0`, zone, { resources: count ? { [GPU]: `${count}` } : {} });
  });
  const small = { cpu: '100m' };
  const term = { topologyKey: ZONE, labelSelector: { matchLabels: { app: 'spread' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  // The emptied node would have the best score for these pods.
  const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];

  beforeAll(() =>
    cluster.importObjects([
      [a, b, c],
      buildWorkload('DaemonSet', 'agent', [a, b, c], buildPodSpec(small)),
      buildWorkload('Deployment', 'spread', [a, b, c], buildPodSpec(small, { affinity })),
      buildWorkload('Deployment', 'train', [a, a], buildPodSpec({ [GPU]: '1' })),
      buildWorkload('StatefulSet', 'db', [a], buildPodSpec(small, { volumes })),
      buildZonalVolume('data', 'a'),
      buildWorkload('Deployment', 'web', [a, c, c, c], buildPodSpec({ cpu: '500m' }, { tolerations })),
      buildWorkload('Deployment', 'quorum', [b, c], buildPodSpec(small)),
      defineBudget('web', { maxUnavailable: 1 }),
      defineBudget('quorum', { minAvailable: '100%' }),
    ]),
  );

  test('get placement sums the requests', async () => {
    const { total, zones, workloads } = await cluster.getPlacement();
    expect(total).toMatchObject({
      nodesInUse: 3,
      placedPodCount: 15,
      requested: { cpu: 2900, [GPU]: 2 },
      allocatable: { cpu: 12_000, [GPU]: 3 },
    });
    expect(zones.map(({ name, requested }) => [name, requested.cpu])).toEqual([
      ['a', 800],
      ['b', 300],
      ['c', 1800],
    ]);
    expect(workloads.find(({ name }) => name === 'web')).toMatchObject({
      kind: 'Deployment',
      desired: 4,
      nodeCount: 2,
      maxPodsPerNode: 3,
      zones: { a: 1, c: 3 },
    });
    const page = join(createScratchDirectory(), 'placement.html');
    const { stdout } = await runCli(['get', 'placement', '--out', page]);
    expect(stdout).toMatch(/^a-0 +a +<none> +ready +0.8\/4 \(20%\) +0\/16Gi \(0%\) +6\/110 \(5%\) +2\/2 \(100%\)$/m);
    expect(readFileSync(page, 'utf8')).toContain('Nodes: 3 of 3 in use. Pods: 15 placed, 0 Pending.');
  });

  test('the loss of a zone strands a volume, a GPU pod and an anti-affine pod, and leaves the cluster alone', async () => {
    const versions = await listVersions();
    const { exitCode, stdout } = await runCli(['what-if', '--fail', `${ZONE}=a`, '-o', 'json']);
    expect(exitCode).toBe(3);
    const [scenario] = JSON.parse(stdout).scenarios;
    expect(formatLosses(scenario)).toEqual(['db 1 -> 0', 'spread 3 -> 2', 'train 2 -> 1']);
    const { 'db-0': database, 'spread-0': spread, ...others } = getReasons(scenario);
    expect(database).toMatch(/volume node affinity|PersistentVolume's node affinity/);
    expect(spread).toContain("2 node(s) didn't match pod anti-affinity rules");
    expect(Object.values(others)).toEqual([expect.stringContaining(`2 Insufficient ${GPU}`)]);
    expect(scenario.strandedVolumes).toEqual([
      { volume: 'pv-data', namespace: 'default', claim: 'data', pod: 'db-0', topology: ['a'] },
    ]);
    expect(scenario.movedPods.map(({ name, from }) => `${name.split('-')[0]} ${from}`).sort()).toEqual([
      'train a-0',
      'web a-0',
    ]);
    expect(await listVersions()).toBe(versions);
  });

  test('a drain proceeds in waves within one budget, and is blocked by the other, as the eviction API is', async () => {
    const { exitCode, stdout } = await runCli(['what-if', '--drain', `${ZONE}=c`]);
    expect(exitCode).toBe(3);
    expect(stdout).toMatch(/budgets that block:\n.*\ndefault\/quorum +quorum-1 +it needs 2 healthy pods and has 2\n\n/);
    expect(stdout.match(/^default\/web-\d +c-0 +[ab]-0$/gm)).toHaveLength(3);
    const evict = (name: string) =>
      kubectl(cluster, ['create', '--raw', `/api/v1/namespaces/default/pods/${name}/eviction?dryRun=All`, '-f', '-'], {
        input: JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }),
      });
    await expect(evict('quorum-1')).rejects.toThrow('disruption budget');
    expect(await evict('web-1')).toContain('Success');
  });

  test('SIGINT and SIGKILL leave the cluster unchanged, and no copy', async () => {
    const versions = await listVersions();
    const interrupt = async (signal: string) => {
      const command = runCli(['what-if', '--fail', `${ZONE}=a`, '--rounds', '100']);
      for await (const line of command.iterable({ from: 'stderr' })) if (line.includes('trial:')) command.kill(signal);
      const result = await command;
      return result.exitCode ?? result.signal;
    };
    expect(await Promise.all(['SIGINT', 'SIGKILL'].map(interrupt))).toEqual([130, 'SIGKILL']);
    await pollUntil(async () => (await listClusters()).map(({ name }) => name)).toEqual([cluster.name]);
    expect(await listVersions()).toBe(versions);
  });

  test('a wrong question, and a wait that cannot finish, give no answer', async () => {
    await expect(cluster.runWhatIf({})).rejects.toThrow('Give a change to try');
    await expect(cluster.runWhatIf({ fail: {} })).rejects.toThrow('fail');
    await expect(cluster.runWhatIf({ fail: { [ZONE]: 'z' } })).rejects.toThrow(
      `No node matches the selector ${ZONE}=z`,
    );
    const { pid } = (await cluster.components()).find(({ name }) => name === 'kube-scheduler');
    process.kill(pid, 'SIGSTOP');
    try {
      await expect(cluster.runWhatIf({ fail: { [ZONE]: 'a' }, timeout: 300 })).rejects.toThrow(WaitTimeoutError);
      await expect(cluster.getPlacement({ timeout: 300 })).rejects.toThrow('Scheduling was not idle');
    } finally {
      process.kill(pid, 'SIGCONT');
    }
  });
});

describe('with 6 nodes of 4 CPUs, an agent of 1 CPU on each, and 6 pods of 1 CPU', () => {
  const nodes = [0, 1, 2, 3, 4, 5].map((index) =>
    buildNode(`n-${index}`, 'ab'[index % 2], { labels: { pool: 'main' } }),
  );
  const oneCpu = buildPodSpec({ cpu: '1' });

  beforeAll(async () => {
    await cluster.reset();
    const web = buildWorkload('Deployment', 'web', nodes, buildPodSpec({ cpu: '500m' }));
    // A webhook has injected a sidecar, which the template does not show.
    for (const { kind, spec } of web)
      if (kind === 'Pod') spec.containers = [...spec.containers, { ...spec.containers[0], name: 'sidecar' }];
    await cluster.importObjects([nodes, web, buildWorkload('DaemonSet', 'agent', nodes, { ...oneCpu, priority: 0 })]);
  });

  test('surviving a zone takes 4 nodes, since 2 must remain', async () => {
    const { fits, scenarios } = await cluster.runWhatIf({ fewestNodes: { pool: 'main' }, fail: { [ZONE]: 'a' } });
    expect(fits).toBe(true);
    expect(scenarios[0].pool).toEqual({ currentCount: 6, fewestCount: 4 });
    expect(scenarios[0].after.total).toMatchObject({ readyNodeCount: 2, requested: { cpu: 8000 } });
  });

  test('bin packing uses 2 nodes in every round', async () => {
    const pluginConfig = [{ name: 'NodeResourcesFit', args: { scoringStrategy: { type: 'MostAllocated' } } }];
    const score = { disabled: [{ name: '*' }], enabled: [{ name: 'NodeResourcesFit' }] };
    const report = await cluster.runWhatIf({
      schedulerConfigs: [{ profiles: [{ plugins: { score }, pluginConfig }] }],
      rounds: 2,
    });
    expect(report.before.total.nodesInUse).toBe(6);
    expect(report.scenarios[0].rounds).toMatchObject({ count: 2, fitCount: 2, nodesInUse: { min: 2, max: 2 } });
  });

  test("an applied DaemonSet gets its resources before an applied Deployment, and a pod's nodeName hides nothing", async () => {
    const { spec } = deployment('logs', 0, { spec: oneCpu });
    const daemonSet = { ...deployment('logs'), kind: 'DaemonSet', spec: { ...spec, replicas: undefined } };
    const pinned = pod('pinned', { spec: { ...buildPodSpec({ memory: '17Gi' }), nodeName: 'n-0' } });
    const [scenario] = (
      await cluster.runWhatIf({ apply: [deployment('batch', 8, { spec: oneCpu }), daemonSet, pinned] })
    ).scenarios;
    expect(scenario.fits).toBe(false);
    expect(scenario.after.workloads.find(({ name }) => name === 'logs').placed).toBe(6);
    expect(formatLosses(scenario)).toEqual(['batch 0 -> 6']);
    expect(scenario.problems).toEqual([
      'The rollout of Deployment default/batch is stuck: 6 of 8 updated replicas are available',
      'The pods on the node n-0 request more memory than it has.',
    ]);
  });
});

test('a pool that is too small grows, with its DaemonSet, and the victim of a preemption counts', async () => {
  await cluster.reset();
  const [a, b] = ['a', 'b'].map((zone) => buildNode(`${zone}-0`, zone, { labels: { pool: 'main' } }));
  await cluster.importObjects([
    [a, b],
    buildWorkload('DaemonSet', 'agent', [a, b], buildPodSpec({ cpu: '1' }, { priority: 2000 })),
    buildWorkload('Deployment', 'high', [a], buildPodSpec({ cpu: '2' }, { priority: 1000 })),
    buildWorkload('Deployment', 'low', [b], buildPodSpec({ cpu: '2' })),
  ]);
  const [failed] = (await cluster.runWhatIf({ fail: { [ZONE]: 'a' } })).scenarios;
  expect(formatLosses(failed)).toEqual(['low 1 -> 0']);
  expect(failed.movedPods).toEqual([{ namespace: 'default', name: 'high-0', from: 'a-0', to: 'b-0' }]);
  const [grown] = (await cluster.runWhatIf({ fail: { [ZONE]: 'a' }, fewestNodes: 'pool=main' })).scenarios;
  expect(grown.pool).toEqual({ currentCount: 2, fewestCount: 4 });
  expect(grown.after.total.requested.cpu).toBe(6000);
});
