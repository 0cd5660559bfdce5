import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, type ClusterConfig, type createCluster, type KubeObject, openCluster } from 'kubeling';
import { createScratchDirectory, kubeling } from '../../test/support/kubeling.ts';
import { configMap, deployment, namespace } from '../../test/support/objects.ts';
import { runBaseline } from './contenders.ts';
import { createRange, runWorkloads, withCluster } from './jobs.ts';
import { type Figures, measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';
import { getCpuMs, getPeakMb, getResidentMb, listAllPids } from './usage.ts';

const [NODES, PODS] = [1000, 5000];
const CLI_PODS = 4000;
const SETTLE_MS = 15_000;
const IDLE_MS = 60_000;

const countLongRounds = (rounds: number): number => Math.ceil(rounds / 3);

const getSimulatorPid = async (cluster: Cluster) =>
  Number((await cluster.components()).find(({ name }) => name === 'simulator')?.pid);

interface LoadOptions {
  config?: ClusterConfig;
  /** The objects that the pods refer to. */
  references?: object[];
  create?: typeof createCluster;
}

const measureLoad = (nodes: number, workloads: KubeObject[], { config, references = [], create }: LoadOptions = {}) =>
  withCluster(
    { ...config, nodes: 0 },
    async (cluster) => {
      await cluster.apply(references);
      const simulator = await getSimulatorPid(cluster);
      await cluster.apply(
        workloads.flatMap(({ metadata }) => (metadata.namespace ? namespace(metadata.namespace) : [])),
      );
      const nodesMs = await measureMs(() => cluster.scaleNodes(nodes));
      const before = getCpuMs([simulator]);
      const podsMs = await measureMs(() => runWorkloads(cluster, ...workloads));
      const simulatorCpu = getCpuMs([simulator]) - before;
      return {
        nodesMs,
        podsMs,
        totalMs: nodesMs + podsMs,
        simulatorCpu,
        simulatorMb: getPeakMb(simulator),
        clusterMb: getResidentMb(await listAllPids(cluster)),
      };
    },
    create,
  );

/** Scales a named cluster and rolls out one Deployment, with commands alone. */
async function measureCliLoad(): Promise<Figures> {
  const manifest = join(createScratchDirectory({ 'load.json': deployment('load', CLI_PODS) }), 'load.json');
  await kubeling(['create', 'cluster', '--nodes', '0']);
  const cliTotal = await measureMs(async () => {
    await kubeling(['scale', 'node', '--replicas', String(NODES)]);
    await kubeling(['kubectl', '--', 'apply', '-f', manifest]);
    await kubeling(['kubectl', '--', 'rollout', 'status', 'deployment/load', '--timeout=15m']);
  });
  await kubeling(['delete', 'cluster']);
  return { cliTotal };
}

/** The CPU and memory usage of an idle named cluster. */
async function measureIdle(nodes: number): Promise<Figures> {
  await kubeling(['create', 'cluster', '--nodes', String(nodes)]);
  const cluster = await openCluster();
  const pids = await listAllPids(cluster);
  await sleep(SETTLE_MS);
  const before = getCpuMs(pids);
  await sleep(IDLE_MS);
  const percent = (100 * (getCpuMs(pids) - before)) / IDLE_MS;
  const mb = getResidentMb(await listAllPids(cluster));
  await cluster.delete();
  return { percent, mb };
}

function printLoad(times: Figures, pods: number, limits: Figures = {}): void {
  printFigure("the simulator's CPU for each pod", times.simulatorCpu / pods, 'ms', { atMost: limits.cpuMs });
  printFigure("the simulator's peak memory", times.simulatorMb, 'MB', { atMost: limits.peakMb });
  printFigure('the memory of all processes', times.clusterMb, 'MiB', { atMost: limits.clusterMb });
}

async function measureBaselineLoad(pods: number): Promise<Figures> {
  const { nodesMs, podsMs } = await runBaseline(NODES, pods);
  return { baselineNodes: nodesMs, baselineTotal: nodesMs + podsMs };
}

export async function measureScale(rounds: number): Promise<void> {
  const times = await measureInTurns(
    countLongRounds(rounds),
    [() => measureBaselineLoad(PODS), () => measureLoad(NODES, [deployment('load', PODS)])],
    {
      warmUp: false,
    },
  );
  printHeading('1,000 nodes, then 5,000 pods');
  printFigure('the baseline, nodes schedulable', times.baselineNodes);
  printComparison('kubeling, nodes schedulable', times.nodesMs, 'the baseline', times.baselineNodes, 1.5);
  printFigure('the baseline, nodes and then pods bound', times.baselineTotal);
  printComparison('kubeling, nodes and then pods Running', times.totalMs, 'the baseline', times.baselineTotal, 1.4);
  printLoad(times, PODS, { cpuMs: 0.5, peakMb: 150, clusterMb: 1570 });
}

export async function measureCliScale(rounds: number): Promise<void> {
  const times = await measureInTurns(countLongRounds(rounds), [() => measureBaselineLoad(CLI_PODS), measureCliLoad], {
    warmUp: false,
  });
  printHeading('1,000 nodes, then one Deployment of 4,000 pods, through the command line');
  printFigure('the baseline, nodes and then pods bound', times.baselineTotal);
  printComparison('kubeling, nodes and then pods Running', times.cliTotal, 'the baseline', times.baselineTotal, 1.4);
}

export async function measureIdleUsage(): Promise<void> {
  printHeading('Idle');
  for (const nodes of [1, NODES]) {
    const { percent, mb } = await measureIdle(nodes);
    printFigure(`share of a core, nodes: ${nodes}`, percent, '%', { atMost: 3 });
    printFigure(`the memory of all processes, nodes: ${nodes}`, mb, 'MiB', { atMost: nodes === 1 ? 505 : undefined });
  }
}

export async function measureHugeScale(): Promise<void> {
  const times = await measureLoad(
    5 * NODES,
    createRange(100, (index) => deployment('load', PODS / 10, { namespace: `load-${index}` })),
  );
  printHeading('5,000 nodes, then 50,000 pods in 100 Deployments, a namespace each');
  printFigure('nodes schedulable', times.nodesMs);
  printFigure('then pods Running', times.podsMs, 'ms', { atMost: 458_000 });
  printLoad(times, 10 * PODS);
}

const buildSecret = (name: string, value: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { value },
});

const buildMountingDeployment = (replicas: number) =>
  deployment('load', replicas, {
    spec: {
      containers: [
        {
          name: 'app',
          image: 'app:1',
          volumeMounts: ['keys', 'settings'].map((name) => ({ name, mountPath: `/${name}` })),
        },
      ],
      volumes: [
        { name: 'keys', secret: { secretName: 'keys' } },
        { name: 'settings', configMap: { name: 'settings' } },
      ],
    },
  });

const MOUNTED_OBJECTS = [buildSecret('keys', 'test'), configMap('settings', { mode: 'fast' })];
const UNUSED_OBJECT_COUNT = 100;

/** The simulator's peak memory after Secrets and ConfigMaps of this size were created that no pod uses. */
const measureUnusedObjects = (valueBytes: number) =>
  withCluster({}, async (cluster) => {
    await cluster.apply(MOUNTED_OBJECTS);
    await runWorkloads(cluster, buildMountingDeployment(1));
    const value = 'x'.repeat(valueBytes);
    for (let index = 0; index < UNUSED_OBJECT_COUNT; index++) {
      await cluster.apply([buildSecret(`unused-${index}`, value), configMap(`unused-${index}`, { value })]);
    }
    await runWorkloads(cluster, buildMountingDeployment(2));
    return getPeakMb(await getSimulatorPid(cluster));
  });

/** `otherBuild` is the directory of a built checkout, whose simulator is then measured too. */
export async function measureKubeletChecks(rounds: number, otherBuild?: string): Promise<void> {
  const measure = (options?: LoadOptions) =>
    measureLoad(NODES, [buildMountingDeployment(PODS)], { ...options, references: MOUNTED_OBJECTS });
  const config = { components: { simulator: { extraArgs: { 'normal-events': false } } } };
  const contenders: (() => Promise<Figures>)[] = [
    measure,
    async () => ({ withoutEventsMs: (await measure({ config })).podsMs }),
  ];
  if (otherBuild) {
    const { createCluster: create } = await import(resolve(otherBuild, 'dist/index.js'));
    contenders.push(async () => ({ otherCpu: (await measure({ create })).simulatorCpu }));
  }
  const times = await measureInTurns(countLongRounds(rounds), contenders, { warmUp: false });
  printHeading('5,000 pods that each mount a Secret and a ConfigMap');
  printFigure('until Running', times.podsMs);
  printFigure('the slowdown from Normal events', 100 * (times.podsMs / times.withoutEventsMs - 1), '%', { atMost: 10 });
  if (otherBuild) printFigure("the simulator's CPU for each pod, in the other build", times.otherCpu / PODS);
  printLoad(times, PODS, { cpuMs: 0.5, peakMb: 150 });
  const growthMb = (await measureUnusedObjects(500_000)) - (await measureUnusedObjects(1));
  printFigure("the simulator's memory for 100 MB of unused objects", growthMb, 'MB', { atMost: 5 });
}
