// Compares this build with another built checkout, in turns: npm run bench -- other-build --against DIRECTORY
import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { createScratchDirectory, projectRoot } from '../../test/support/kubeling.ts';
import { crd, deployment } from '../../test/support/objects.ts';
import { createTypicalObjects, renderVitestConfig } from './jobs.ts';
import { computeMedian, type Figures, measureInTurns, measureMs, printFigure, printHeading } from './measure.ts';

const TEST_COUNT = 40;
const RESET_COUNT = 21;
const COMMAND_COUNT = 3;
/** Time for background work, such as the reset after a run, to finish. */
const PAUSE_MS = 500;
const ALLOWED_TEST_OVERHEAD_MS = 5;

/** The first test's time includes the create, so the measurement starts after it. */
const SUITE = `
  import { writeFileSync } from 'node:fs';
  import { test } from 'kubeling/vitest';
  let startTime;
  for (let index = 0; index <= ${TEST_COUNT}; index++) test('test ' + index, async ({ cluster }) => {
    await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } });
    await cluster.waitFor('configmap/a');
    startTime ??= performance.now();
    if (index === ${TEST_COUNT}) writeFileSync('result', String((performance.now() - startTime) / ${TEST_COUNT}));
  });`;

/** Prints the times of resets after a typical test, in the cluster named default. */
const RESETS = `
  import { openCluster } from 'kubeling';
  await using cluster = await openCluster();
  const samples = [];
  while (samples.length < ${RESET_COUNT}) {
    await cluster.apply(${JSON.stringify(createTypicalObjects())});
    await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 10, { namespace: 'test' });
    const startTime = performance.now();
    await cluster.reset();
    samples.push(performance.now() - startTime);
  }
  console.log(JSON.stringify(samples));`;

const TITLES: Record<string, string> = {
  test: 'a passing test under vitest, with its reset',
  typical: 'cluster.reset() after a typical test',
};

function openBuild(root: string) {
  const cwd = createScratchDirectory({
    'package.json': { type: 'module' },
    'vitest.config.js': renderVitestConfig(),
    'suite.test.js': SUITE,
    'resets.js': RESETS,
    'widget.json': crd('Widget'),
    'web.json': deployment('web', 10),
    'node_modules/.keep': '',
  });
  symlinkSync(root, join(cwd, 'node_modules/kubeling'));
  const env = { KUBELING_HOME: join(cwd, 'home'), KUBECONFIG: join(cwd, 'kubeconfig') };
  const runScript = (script: string, words: string) =>
    execa(process.execPath, [join(root, script), ...words.split(' ')], { cwd, env });
  const runCli = (words: string) => runScript('bin/kubeling.js', words);
  const timeCli = (words: string) => sleep(PAUSE_MS).then(() => measureMs(() => runCli(words)));
  const timeRepeatedly = async (words: string, prepare?: () => Promise<void>) => {
    const samples: number[] = [];
    while (samples.length < COMMAND_COUNT) {
      await prepare?.();
      samples.push(await timeCli(words));
    }
    return computeMedian(samples);
  };
  return {
    async measure(): Promise<Figures> {
      const figures: Figures = {};
      for (const words of ['--help', 'run --keep-warm 10m -- true']) figures[words] = await timeRepeatedly(words);
      const create = 'create cluster --manifests widget.json';
      figures[create] = await timeCli(create);
      figures.typical = computeMedian(JSON.parse((await execa(process.execPath, ['resets.js'], { cwd, env })).stdout));
      figures.reset = await timeRepeatedly('reset', async () => {
        await runCli('kubectl -- apply -f web.json');
        await runCli('kubectl -- rollout status deployment/web');
      });
      figures['delete cluster'] = await timeCli('delete cluster');
      await runScript('node_modules/vitest/vitest.mjs', 'run');
      return { ...figures, test: Number(readFileSync(join(cwd, 'result'), 'utf8')) };
    },
    [Symbol.asyncDispose]: () => runCli('delete cluster --all').then(() => undefined),
  };
}

export async function compareWithOtherBuild(rounds: number, directory: string | undefined): Promise<void> {
  if (!directory) throw new Error('other-build needs --against DIRECTORY, a checkout in which `npm install` has run.');
  await using current = openBuild(projectRoot);
  await using other = openBuild(resolve(directory));
  const measureOther = async () =>
    Object.fromEntries(Object.entries(await other.measure()).map(([name, ms]) => [`other ${name}`, ms]));
  const times = await measureInTurns(rounds, [current.measure, measureOther]);
  printHeading(`This build against ${directory}`);
  for (const name of Object.keys(times).filter((each) => !each.startsWith('other '))) {
    const otherMs = times[`other ${name}`];
    const title = TITLES[name] ?? `kubeling ${name}`;
    printFigure(`${title}, in the other`, otherMs);
    printFigure(title, times[name], 'ms', { atMost: otherMs + (name === 'test' ? ALLOWED_TEST_OVERHEAD_MS : 0) });
  }
}
