// What the gateway and `spawn({ replaces })` cost, and a checkpoint against a chart's installation.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import type { Cluster, ClusterConfig } from 'kubeling';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { Issuer } from '../../src/pki/issuer.ts';
import { Pki } from '../../src/pki/store.ts';
import { findFreePort, LOOPBACK } from '../../src/support/ports.ts';
import { installCondaTool } from '../../test/support/conda.ts';
import { getPids } from '../../test/support/inspect.ts';
import { createScratchDirectory, projectRoot } from '../../test/support/kubeling.ts';
import { configMap, crd, deployment } from '../../test/support/objects.ts';
import { service, serviceWebhook } from '../../test/support/services.ts';
import { createRange, withCluster } from './jobs.ts';
import { computeMedian, measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';
import { getResidentMb } from './usage.ts';

const CALLS_PER_ROUND = 200;
const IDLE_MS = 5000;
const SERVER_COMMAND = [process.execPath, join(projectRoot, 'testdata/replaced/server.mjs')];
const replaces = 'deployment/manager';

/** Installs a Deployment for testdata/replaced/server.mjs, with one webhook by its Service and one by URL. */
async function installManager(cluster: Cluster): Promise<{ env: Record<string, string> }> {
  const httpPort = await findFreePort();
  const httpsPort = await findFreePort();
  const directory = createScratchDirectory();
  const pki = new Pki(directory, { durable: false });
  new Issuer(pki).ensure({ tls: { caName: 'ca', commonName: 'manager', hosts: ['manager.default.svc', LOOPBACK] } });
  const caBundle = Buffer.from(pki.read('ca.crt')).toString('base64');
  const ports = { HTTP_PORT: String(httpPort), HTTPS_PORT: String(httpsPort) };
  const container = {
    name: 'manager',
    image: 'manager:1',
    env: Object.entries(ports).map(([name, value]) => ({ name, value })),
    readinessProbe: { httpGet: { path: '/readyz', port: httpPort } },
    volumeMounts: [{ name: 'tls', mountPath: '/tmp/k8s-webhook-server/serving-certs' }],
  };
  const volumes = [{ name: 'tls', secret: { secretName: 'tls' } }];
  const stringData = { 'tls.crt': pki.read('tls.crt'), 'tls.key': pki.read('tls.key') };
  const direct = serviceWebhook('direct');
  const clientConfig = { url: `https://${LOOPBACK}:${httpsPort}`, caBundle };
  await cluster.apply([
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls' }, stringData },
    deployment('manager', 1, { spec: { containers: [container], volumes } }),
    service('manager', httpsPort),
    serviceWebhook('manager', { caBundle }),
    { ...direct, webhooks: [{ ...direct.webhooks[0], clientConfig }] },
  ]);
  await cluster.waitForRollout(replaces);
  await cluster.waitForIdle();
  return { env: { ...ports, CERTIFICATE_DIRECTORY: directory } };
}

async function measureWebhookCalls(cluster: Cluster, rounds: number): Promise<void> {
  await using _operator = await cluster.spawn(SERVER_COMMAND, { replaces });
  const api = new ApiClient(readConnection(cluster.kubeconfigPath));
  const callWebhook = async (webhook: string) => {
    const object = configMap('probe', {}, { labels: { webhook } });
    const result = await api.post('/api/v1/namespaces/default/configmaps?dryRun=All', object).catch(String);
    if (!String(result).includes('denied by process')) throw new Error(`The webhook was not called: ${result}`);
  };
  const measureCalls = (webhook: string) => async () => {
    const times: number[] = [];
    while (times.length < CALLS_PER_ROUND) times.push(await measureMs(() => callWebhook(webhook)));
    return { [webhook]: computeMedian(times) };
  };
  const times = await measureInTurns(rounds, [measureCalls('direct'), measureCalls('manager')]);
  api.close();
  printHeading('A request that calls a webhook');
  printFigure('by URL, which bypasses the gateway', times.direct);
  printFigure('by Service', times.manager);
  printFigure('added by the gateway', times.manager - times.direct, 'ms', { atMost: 1 });
}

async function measureSpawn(cluster: Cluster, rounds: number, env: Record<string, string>): Promise<void> {
  const measureStart = (name: string, options: object) => async () => {
    const startTime = performance.now();
    await using _operator = await cluster.spawn(SERVER_COMMAND, { ready: 'listening', ...options });
    return { [name]: performance.now() - startTime };
  };
  const times = await measureInTurns(rounds, [measureStart('plain', { env }), measureStart('replacing', { replaces })]);
  printHeading("An operator's start");
  printFigure('spawn, until it listens', times.plain);
  printFigure('spawn with replaces, until its pod is ready', times.replacing);
  printFigure('added by replaces', times.replacing - times.plain, 'ms', { atMost: 150 });
}

async function measureIdleMemory(rounds: number): Promise<void> {
  const measureCluster = (name: string, config: ClusterConfig) => () =>
    withCluster(config, async (cluster) => {
      await sleep(IDLE_MS);
      const pids = await getPids(cluster.name);
      return { [name]: getResidentMb([pids['kube-apiserver'], pids.simulator]) };
    });
  const withoutGateway = { components: { 'kube-apiserver': { extraArgs: { 'egress-selector-config-file': null } } } };
  const contenders = [measureCluster('without', withoutGateway), measureCluster('with', {})];
  const sizes = await measureInTurns(rounds, contenders, { warmUp: false });
  printHeading('Resident memory of an idle apiserver and simulator');
  printFigure('without the gateway', sizes.without, 'MB');
  printFigure('added by the gateway', sizes.with - sizes.without, 'MB', { atMost: 10 });
}

export async function measureGateway(rounds: number): Promise<void> {
  await withCluster({}, async (cluster) => {
    const { env } = await installManager(cluster);
    await measureWebhookCalls(cluster, rounds);
    await measureSpawn(cluster, rounds, env);
  });
  await measureIdleMemory(rounds);
}

/** A chart of about the size of a monitoring stack: 10 CRDs, 8 workloads, 100 further objects and a hook. */
function writeLargeChart(): string {
  const dashboard = { 'dashboard.json': 'x'.repeat(20_000) };
  const objects = [
    ...createRange(8, (index) => [deployment(`part-${index}`), service(`part-${index}`)]).flat(),
    ...createRange(50, (index) => configMap(`dashboard-${index}`, dashboard)),
    ...createRange(50, (index) => ({
      apiVersion: 'example.com/v1',
      kind: 'Kind0x',
      metadata: { name: `rule-${index}` },
    })),
  ];
  return createScratchDirectory({
    'Chart.yaml': { apiVersion: 'v2', name: 'large', version: '0.1.0' },
    ...Object.fromEntries(createRange(10, (index) => [`crds/${index}.yaml`, crd(`Kind${index}x`)])),
    ...Object.fromEntries(objects.map((object, index) => [`templates/${index}.yaml`, object])),
    'templates/hooks.yaml': readFileSync(join(projectRoot, 'testdata/charts/tested/templates/hooks.yaml'), 'utf8'),
  });
}

/** `chart` is a directory or an archive. */
export async function measureChartRestore(rounds: number, chart = writeLargeChart()): Promise<void> {
  const helm = await installCondaTool('kubernetes-helm', 'helm');
  const times = await withCluster({}, async (cluster) => {
    const env = { KUBECONFIG: cluster.kubeconfigPath, HOME: createScratchDirectory() };
    const measureRound = async () => {
      await cluster.reset();
      const install = await measureMs(() => execa(helm, ['install', 'large', chart, '--wait'], { env }));
      await cluster.waitForIdle();
      const checkpoint = await cluster.checkpoint();
      await cluster.apply([deployment('test', 3), configMap('test')]);
      await cluster.waitForRollout('deployment/test');
      const afterTest = await measureMs(() => cluster.restore(checkpoint));
      await cluster.reset();
      return { install, afterTest, afterReset: await measureMs(() => cluster.restore(checkpoint)) };
    };
    return measureInTurns(Math.min(rounds, 3), [measureRound], { warmUp: false });
  });
  printHeading('A large chart');
  printFigure('helm install --wait', times.install);
  printComparison('restore its checkpoint after a test', times.afterTest, 'installing', times.install, 20);
  printComparison('restore its checkpoint into an empty cluster', times.afterReset, 'installing', times.install);
}
