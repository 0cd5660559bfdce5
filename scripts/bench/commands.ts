// Each command and library call, on the runtime under test.

import { join } from 'node:path';
import { execa } from 'execa';
import type { Checkpoint, Cluster, ClusterConfig } from 'kubeling';
import { openControlPlane } from '../../src/cluster/open.ts';
import { fetchMetricsText } from '../../src/library/metrics/scrape.ts';
import { parseMetrics } from '../../src/metrics/parse.ts';
import {
  createScratchDirectory,
  kubeling,
  projectRoot,
  runtimeConfig,
  writeConfigFile,
} from '../../test/support/kubeling.ts';
import { configMap, deployment } from '../../test/support/objects.ts';
import { createRange, measureCliCluster, runWorkloads } from './jobs.ts';
import { computeMedian, type Figures, measureInTurns, measureMs, printFigure, printHeading } from './measure.ts';

async function timeEach(steps: Record<string, () => unknown>): Promise<Figures> {
  const figures: Figures = {};
  for (const [name, work] of Object.entries(steps)) figures[name] = await measureMs(work);
  return figures;
}

function measureCommandTimes() {
  const directory = createScratchDirectory();
  const changed = writeConfigFile({ components: { ...runtimeConfig.components, 'kube-scheduler': { logLevel: 1 } } });
  const plain = (...lines: string[]) =>
    Object.fromEntries(lines.map((line) => [line, () => kubeling(line.split(' '))]));
  return timeEach({
    ...plain('get clusters', 'get components', 'get kubeconfig', 'get artifacts', 'logs kube-apiserver', 'doctor'),
    ...plain('kubectl -- get nodes', 'etcdctl -- endpoint health', 'metrics', 'metrics kube-apiserver -o json'),
    'export logs': () => kubeling(['export', 'logs', directory]),
    'metrics record -- true': () =>
      kubeling(['metrics', 'record', '--out', join(directory, 'report.html'), '--', 'true']),
    'snapshot save': () => kubeling(['snapshot', 'save', join(directory, 'snapshot')]),
    'snapshot restore': () => kubeling(['snapshot', 'restore', join(directory, 'snapshot')]),
    ...plain('scale node --replicas 10', 'fail node node-0', 'recover node node-0', 'reset'),
    ...plain('stop component kube-scheduler', 'start component kube-scheduler', 'stop cluster', 'start cluster'),
    'apply cluster, one component changed': () => kubeling(['apply', 'cluster', '--config', changed]),
    'apply cluster, nothing changed': () => kubeling(['apply', 'cluster', '--config', changed]),
  });
}

async function measureLibraryTimes(cluster: Cluster): Promise<Figures> {
  let checkpoint: Checkpoint;
  return timeEach({
    'cluster.apply()': () => cluster.apply(configMap('one')),
    'cluster.get()': () => cluster.get('configmap/one'),
    'cluster.list()': () => cluster.list('pods'),
    'cluster.simulate()': () => cluster.simulate({ image: 'other', outcome: 'fail', allowUnmatched: true }),
    'apply() and waitFor() 10 pods': () => runWorkloads(cluster, deployment('ten', 10)),
    'cluster.checkpoint()': async () => {
      checkpoint = await cluster.checkpoint();
    },
    'cluster.kubeconfigFor()': () => cluster.kubeconfigFor({ serviceAccount: 'default/default' }),
    'cluster.restore()': () => cluster.restore(checkpoint),
    'cluster.metrics()': () => cluster.metrics('kube-apiserver'),
    'cluster.reset()': () => cluster.reset(),
  });
}

async function measureWebhookTimes(cluster: Cluster): Promise<Figures> {
  const createMs = async (prefix: string) => {
    const times = [];
    for (const each of createRange(200, (index) => configMap(`${prefix}-${index}`)))
      times.push(await measureMs(() => cluster.apply(each)));
    return computeMedian(times);
  };
  const without = await createMs('without');
  const register = await measureMs(() => cluster.webhook({ resources: 'configmaps', validate: () => {} }));
  const added = (await createMs('with')) - without;
  await cluster.reset();
  return { register, added };
}

async function measureMetricsTimes(cluster: Cluster): Promise<Figures> {
  const controlPlane = await openControlPlane(cluster.name);
  const scrapeAndParse = async () => {
    let text = '';
    const scrape = await measureMs(async () => {
      text = await fetchMetricsText(controlPlane, 'kube-apiserver');
    });
    return { scrape, parse: await measureMs(() => parseMetrics(text)) };
  };
  return measureInTurns(5, [scrapeAndParse]).finally(() => controlPlane.close());
}

export async function measureCommands(rounds: number): Promise<void> {
  const isLocal = runtimeConfig.runtime !== 'kubernetes';
  const measureAll = () =>
    measureCliCluster({}, async (cluster) => ({
      ...(isLocal && (await measureWebhookTimes(cluster))),
      ...(await measureLibraryTimes(cluster)),
      ...(await measureMetricsTimes(cluster)),
      ...(await measureCommandTimes()),
    }));
  const { ready, firstPod, register, added, scrape, parse, metrics, ...others } = await measureInTurns(
    Math.min(rounds, 3),
    [measureAll],
    { warmUp: false },
  );
  printHeading(`Every command and call, on the ${runtimeConfig.runtime} runtime`);
  printFigure('create cluster', ready);
  for (const [name, ms] of Object.entries(others)) printFigure(name, ms);
  if (isLocal) printFigure('cluster.webhook()', register);
  if (isLocal) printFigure('what a webhook adds to a create', added, 'ms', { atMost: 3 });
  printFigure("fetching the apiserver's metrics", scrape);
  printFigure('parsing them', parse, 'ms', { atMost: scrape });
  printFigure('metrics, the summary', metrics, 'ms', { atMost: scrape + 150 });
}

/** Runs inside the sandbox of a container runtime. */
export async function compareWithBinaryRuntime(rounds: number): Promise<void> {
  const defineRun = (name: string, config: ClusterConfig) => async () => ({
    [name]: (await measureCliCluster(config)).firstPod,
  });
  const { binary, other } = await measureInTurns(rounds, [
    defineRun('binary', { runtime: 'binary' }),
    defineRun('other', {}),
  ]);
  printHeading('Create until a first pod is Running');
  printFigure('on the binary runtime', binary);
  printFigure(
    `on the ${runtimeConfig.runtime} runtime`,
    other,
    'ms',
    runtimeConfig.runtime === 'docker' ? { atMost: 1.5 * binary } : {},
  );
}

export async function measureRuntimes(rounds: number): Promise<void> {
  const runInSandbox = (script: string, ...args: string[]) =>
    execa(process.execPath, [`scripts/${script}`, process.execPath, String(process.argv[1]), ...args], {
      cwd: projectRoot,
      stdio: 'inherit',
    });
  await runInSandbox('with-docker.ts', 'against-binary', 'commands', 'faults', `--rounds=${rounds}`);
  await runInSandbox('with-host-cluster.ts', 'commands', 'faults', '--rounds=1');
}
