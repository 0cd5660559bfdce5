import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { kubeling } from '../../test/support/kubeling.ts';
import { deployment } from '../../test/support/objects.ts';
import { measureBaselineLaunch, measureEnvtestCycle, runBaseline, runInNewProcess } from './contenders.ts';
import { measureCliCluster } from './jobs.ts';
import { type Figures, measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';
import { getResidentMb } from './usage.ts';

const IDLE_MS = 10_000;

// The clock starts before the import, as it does before the command line's own process.
const measureLibraryStart = () =>
  runInNewProcess(`
    const startTime = performance.now();
    const cluster = await (await import('kubeling')).createCluster();
    const libraryReady = performance.now() - startTime;
    await cluster.apply(${JSON.stringify(deployment('first'))});
    await cluster.waitFor('deployment/first', ({ status }) => status?.readyReplicas === 1);
    console.log(JSON.stringify({ libraryReady, library: performance.now() - startTime }));
    await cluster.delete();`);

/** The lower bound of a create: from the launch of Kubernetes' own processes until all are ready. */
async function measureComponentStart(): Promise<Figures> {
  let firstLaunchTime: number | undefined;
  let lastReadyTime = 0;
  const onProgress = (_component: string, stage: string) => {
    if (stage === 'starting') firstLaunchTime ??= performance.now();
    if (stage === 'ready') lastReadyTime = performance.now();
  };
  await (await createCluster({ components: { simulator: { enabled: false } } }, { onProgress })).delete();
  return { components: lastReadyTime - Number(firstLaunchTime) };
}

async function measureQuickCommands() {
  const defineRun = (name: string, work: () => unknown) => async () => ({ [name]: await measureMs(work) });
  return measureInTurns(5, [
    defineRun('node', () => execa(process.execPath, ['-e', '0'])),
    defineRun('help', () => kubeling(['--help'])),
    defineRun('list', () => kubeling(['get', 'clusters'])),
  ]);
}

async function measureIdleMemory(cluster: Cluster): Promise<Figures> {
  await sleep(IDLE_MS);
  const four = (await cluster.components()).filter(({ name }) => name !== 'simulator');
  return { idleMb: getResidentMb(four.map(({ pid }) => Number(pid))) };
}

export async function measureStart(rounds: number): Promise<void> {
  printHeading("Cold create, until a Deployment's first pod is Running");
  const times = await measureInTurns(rounds, [
    measureBaselineLaunch,
    () => measureCliCluster({}, measureQuickCommands),
    measureLibraryStart,
    measureComponentStart,
    measureEnvtestCycle,
  ]);
  printFigure('the baseline (pod bound)', times.baseline);
  printComparison('kubeling create cluster', times.firstPod, 'the baseline', times.baseline, 1.7);
  printComparison('createCluster()', times.library, 'the baseline', times.baseline, 1.7);
  printComparison('etcd and Kubernetes alone, from launch to ready', times.components, 'the baseline', times.baseline);
  printFigure('envtest-js, until ready (no controllers)', times.envtestReady);
  printComparison('kubeling create cluster, until ready', times.ready, 'envtest-js', times.envtestReady);
  printComparison('createCluster(), until ready', times.libraryReady, 'envtest-js', times.envtestReady);

  printHeading('Quick commands');
  printFigure('--help, over node -e 0', times.help - times.node, 'ms', { atMost: 80 });
  printFigure('get clusters, over node -e 0', times.list - times.node, 'ms', { atMost: 80 });
  printFigure('delete cluster, over node -e 0', times.delete - times.node, 'ms', { atMost: 120 });

  printHeading('Idle memory of the four Kubernetes processes');
  const theirs = (await runBaseline(1, 1, IDLE_MS)).idleMb;
  printFigure('the baseline', theirs, 'MB');
  printFigure('kubeling', (await measureCliCluster({}, measureIdleMemory)).idleMb, 'MB', { atMost: theirs * 1.25 });
}
