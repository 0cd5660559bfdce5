import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { createScratchDirectory, kubeling, projectRoot } from '../../test/support/kubeling.ts';
import { crd } from '../../test/support/objects.ts';
import { measureBaselineLaunch, measureEnvtestCycle, runInNewProcess, withEnvtest } from './contenders.ts';
import { createTypicalObjects, renderVitestConfig, runTypicalTest, withCluster } from './jobs.ts';
import { computeMedian, measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';
import { getResidentMb } from './usage.ts';

const TESTS = 50;
const EARLY_RESET = 60;
/** Time for the pool daemon to reset the cluster that the last run released, as between two manual runs. */
const BETWEEN_RUNS_MS = 500;

export const createWidgetManifests = (): string[] => [createScratchDirectory({ 'widget.json': crd('Widget') })];

async function measureWarmRun() {
  await sleep(BETWEEN_RUNS_MS);
  return { run: await measureMs(() => kubeling(['run', '--keep-warm', '10m', '--', 'true'])) };
}

async function measureWarmLease() {
  await sleep(BETWEEN_RUNS_MS);
  return runInNewProcess(`
    const startTime = performance.now();
    const cluster = await (await import('kubeling')).leaseCluster({}, { keepWarm: '10m' });
    console.log(JSON.stringify({ lease: performance.now() - startTime }));
    await cluster.delete();`);
}

export async function measureResets(rounds: number): Promise<void> {
  const times = await withCluster({ manifests: createWidgetManifests() }, (cluster) => {
    const defineResetRun =
      (name: string, pods: number, newKind?: string, work: () => unknown = () => cluster.reset()) =>
      async () => {
        await runTypicalTest(cluster, pods, newKind);
        return { [name]: await measureMs(work) };
      };
    return measureInTurns(rounds, [
      measureBaselineLaunch,
      measureEnvtestCycle,
      defineResetRun('typical', 10),
      defineResetRun('large', 100, 'Gadget'),
      defineResetRun('command', 10, undefined, () => kubeling(['reset', '--name', cluster.name])),
      async () => {
        await runTypicalTest(cluster, 10);
        await cluster.apply({
          apiVersion: 'autoscaling/v1',
          kind: 'HorizontalPodAutoscaler',
          metadata: { name: 'web', namespace: 'test' },
          spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 10 },
        });
        return { restart: await measureMs(() => cluster.reset()) };
      },
      measureWarmRun,
      measureWarmLease,
    ]);
  });
  printHeading('A clean cluster again');
  printFigure('the baseline launch', times.baseline);
  printFigure('envtest-js, stop and start', times.envtestRestart);
  printComparison('cluster.reset() after a typical test', times.typical, 'the baseline', times.baseline, 100);
  printComparison('cluster.reset() after a typical test', times.typical, 'envtest-js', times.envtestRestart, 25);
  printComparison('cluster.reset() after 100 pods and a new CRD', times.large, 'envtest-js', times.envtestRestart, 10);
  printComparison(
    'cluster.reset() that restarts the controller-manager',
    times.restart,
    'the baseline',
    times.baseline,
    5,
  );
  printComparison('kubeling reset after a typical test', times.command, 'the baseline', times.baseline);
  printComparison('kubeling run --keep-warm 10m -- true, warm', times.run, 'the baseline', times.baseline, 15);
  printComparison('leaseCluster(), warm, in a new process', times.lease, 'the baseline', times.baseline, 15);
}

/** Returns the duration of tests that each start envtest-js, create the typical objects, and stop it. */
export async function measureEnvtestSuite(testCount: number): Promise<number> {
  const { theirs } = await withEnvtest(`
    const paths = ['/api/v1/namespaces', '/apis/apps/v1/namespaces/test/deployments', '/api/v1/namespaces/test/services', '/apis/example.com/v1/namespaces/test/widgets'];
    const startTime = performance.now();
    for (let index = 0; index < ${testCount}; index++) {
      const { environment, config } = await start({ crds: [${JSON.stringify(crd('Widget'))}] });
      for (const [position, object] of ${JSON.stringify(createTypicalObjects())}.entries()) await restRequestOk(config, 'POST', paths[position], object);
      await environment.stop();
    }
    console.log(JSON.stringify({ theirs: performance.now() - startTime }));`);
  return theirs;
}

/** Each test makes the typical objects. Under kubeling it also waits for its pods, which envtest never makes. */
export async function measureVitestSuite(rounds: number): Promise<void> {
  const objects = JSON.stringify(createTypicalObjects());
  const cwd = createScratchDirectory({
    'package.json': { type: 'module' },
    'vitest.config.js': renderVitestConfig({ manifests: createWidgetManifests() }),
    'suite.test.js': `import { test } from 'kubeling/vitest';
      for (let index = 0; index < ${TESTS}; index++) test('test ' + index, async ({ cluster }) => {
        await cluster.apply(${objects});
        await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 10, { namespace: 'test' });
      });`,
    'node_modules/.keep': '',
  });
  symlinkSync(projectRoot, join(cwd, 'node_modules/kubeling'));
  const vitest = () => execa(process.execPath, [join(projectRoot, 'node_modules/vitest/vitest.mjs'), 'run'], { cwd });
  const { ours } = await measureInTurns(rounds, [async () => ({ ours: await measureMs(vitest) })]);
  const theirs = await measureEnvtestSuite(TESTS);
  printHeading(`${TESTS} tests, each with a clean cluster`);
  printFigure('envtest-js, restarted for each', theirs);
  printComparison('vitest with kubeling, the whole run', ours, 'envtest-js', theirs, 40);
}

/** Memory and reset time late in a long suite, relative to early in it. Each is a median of the preceding 20 resets. */
export async function measureLongSuite(): Promise<void> {
  const lastReset = Number(process.env.KUBELING_BENCH_RESETS ?? 1000);
  const samples: { resetMs: number; memoryMb: number }[] = [];
  await withCluster({ manifests: createWidgetManifests() }, async (cluster) => {
    while (samples.length < lastReset) {
      await runTypicalTest(cluster, 10);
      const resetMs = await measureMs(() => cluster.reset());
      samples.push({ resetMs, memoryMb: getResidentMb((await cluster.components()).flatMap(({ pid }) => pid ?? [])) });
    }
  });
  printHeading(`${lastReset} typical tests on one cluster`);
  for (const [field, title, unit] of [
    ['memoryMb', 'memory', 'MiB'],
    ['resetMs', 'reset time', 'ms'],
  ] as const) {
    const getMedian = (end: number) => computeMedian(samples.slice(end - 20, end).map((sample) => sample[field]));
    printFigure(`${title} at reset ${EARLY_RESET}`, getMedian(EARLY_RESET), unit);
    printFigure(`${title} at reset ${lastReset}`, getMedian(lastReset), unit, {
      atMost: 1.25 * getMedian(EARLY_RESET),
    });
  }
  // The medians hide the resets that restart a component, and the apiserver's restarts make the memory periodic.
  printFigure('the highest memory', Math.max(...samples.map(({ memoryMb }) => memoryMb)), 'MiB');
  printFigure('the mean reset time', samples.reduce((sum, { resetMs }) => sum + resetMs, 0) / lastReset);
}
