// Importing a dump, and answering a capacity question.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Cluster, KubeObject } from 'kubeling';
import { buildLargeDump, buildPodSpec, ZONE } from '../../test/support/dumps.ts';
import { createScratchDirectory, kubeling, projectRoot } from '../../test/support/kubeling.ts';
import { deployment } from '../../test/support/objects.ts';
import { createRange, runWorkloads, withCluster } from './jobs.ts';
import { measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';

const KUBECTL_LIMIT_MS = 90_000;

/** In a process of its own, so that its peak memory is that of the import. */
const IMPORT_SCRIPT = `
  const { openCluster } = await import('kubeling');
  await using cluster = await openCluster(process.argv[1]);
  await cluster.importObjects(process.argv[2]);
  console.log(process.resourceUsage().maxRSS / 1024);`;

function writeDump(items: KubeObject[]): string {
  const file = join(createScratchDirectory(), 'dump.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 4));
  return file;
}

const measureImport = (file: string) =>
  withCluster({ nodes: 0 }, async ({ name }) => {
    let peakMb = 0;
    const ms = await measureMs(async () => {
      const args = ['--input-type=module', '-e', IMPORT_SCRIPT, name, file];
      peakMb = Number((await execa(process.execPath, args, { cwd: projectRoot })).stdout);
    });
    return { ms, peakMb };
  });

/** kubectl is stopped at the limit. Its time is then extrapolated at its rate so far, which only falls as the cluster grows. */
const measureKubectl = (file: string, objectCount: number) =>
  withCluster({ nodes: 0 }, async ({ name }) => {
    let createdCount = 0;
    const ms = await measureMs(async () => {
      const { stdout } = await kubeling(['kubectl', '--name', name, '--', 'create', '-f', file], {
        timeout: KUBECTL_LIMIT_MS,
      }).catch((error) => (error.timedOut ? error : Promise.reject(error)));
      createdCount = stdout.split('\n').length;
    });
    return { ms: (ms * objectCount) / createdCount, createdCount };
  });

export async function measureImports(_rounds: number, nodeCount = 1000): Promise<void> {
  const objects = buildLargeDump(nodeCount);
  const file = writeDump(objects);
  const small = await measureImport(writeDump(buildLargeDump(nodeCount / 10)));
  const large = await measureImport(file);
  const { ms: kubectlMs, createdCount } = await measureKubectl(file, objects.length);
  printHeading(
    `Importing ${nodeCount.toLocaleString('en')} nodes and ${(10 * nodeCount).toLocaleString('en')} pods, one run`,
  );
  const note = createdCount < objects.length ? `extrapolated from the first ${createdCount} objects` : '';
  printFigure('kubectl create', kubectlMs, 'ms', { note });
  printComparison('import, until the cluster is idle', large.ms, 'kubectl create', kubectlMs, 5);
  printFigure('its peak memory', large.peakMb, 'MB');
  printFigure('its time, against a tenth of the input', large.ms / small.ms, '×', { atMost: 11 });
  printFigure('its peak memory, against a tenth of the input', large.peakMb / small.peakMb, '×', { atMost: 11 });
}

export async function measureWhatIf(rounds: number, nodeCount = 200): Promise<void> {
  const nodes = [{ count: nodeCount, cpu: '4', memory: '16Gi', zones: ['a', 'b', 'c'] }];
  const spec = buildPodSpec({ cpu: '200m', memory: '512Mi' });
  const workloads = createRange(nodeCount / 10, (index) => deployment(`app-${index}`, 100, { spec }));
  const measureAnswer = (cluster: Cluster) =>
    measureMs(async () => {
      const { fits } = await cluster.runWhatIf({ fail: { [ZONE]: 'a' } });
      if (!fits) throw new Error('Nodes that are half full must survive the loss of one zone in three.');
    });
  const measureRound = () => {
    const startTime = performance.now();
    return withCluster({ nodes }, async (cluster) => {
      await runWorkloads(cluster, ...workloads);
      const buildMs = performance.now() - startTime;
      await cluster.waitForIdle({ timeout: '2m' });
      return { buildMs, answerMs: await measureAnswer(cluster) };
    });
  };
  const { buildMs, answerMs } = await measureInTurns(Math.min(rounds, 3), [measureRound], { warmUp: false });
  printHeading(`The loss of a zone, with ${nodeCount} nodes and ${(10 * nodeCount).toLocaleString('en')} pods`);
  printFigure('building that cluster anew', buildMs);
  printComparison('what-if', answerMs, 'building it', buildMs, 3);
}
