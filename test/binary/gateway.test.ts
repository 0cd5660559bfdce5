// The apiserver's calls to Services, pods and kubelets, where no process runs.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { installCondaTool } from '../support/conda.ts';
import { createScratchDirectory, projectRoot } from '../support/kubeling.ts';
import { namespace, pod } from '../support/objects.ts';
import { applySimulatedService, createWebhookProbe, issueCertificate, serviceWebhook } from '../support/services.ts';
import { isReady, pollUntil } from '../support/simulation.ts';

let cluster: Cluster;
let api: ApiClient;
beforeAll(async () => {
  cluster = await createCluster({ nodes: 2 });
  api = new ApiClient(readConnection(cluster.kubeconfigPath));
});
afterAll(() => cluster?.delete());

const callWebhook = (name: string) => createWebhookProbe(api, name);

describe('a webhook whose pods are simulated', () => {
  test('refuses and names the three alternatives, unless its failure policy is Ignore', async () => {
    await applySimulatedService(cluster, 'refusing');
    await cluster.apply(serviceWebhook('refusing'));
    await pollUntil(() => callWebhook('refusing')).toMatch(
      /^500 .*pods of the Service default\/refusing are simulated.*--replaces deployment\/refusing -n default.*real nodes.*webhooks: allow/,
    );
    await cluster.apply(serviceWebhook('refusing', { failurePolicy: 'Ignore' }));
    await pollUntil(() => callWebhook('refusing')).toBe('201');
  });

  test('admits with a warning only while a rule allows it and a pod is ready', async () => {
    await applySimulatedService(cluster, 'allowed');
    await cluster.apply(serviceWebhook('allowed'));
    const rule = await cluster.simulate({ labels: { app: 'allowed' }, webhooks: 'allow' });
    await pollUntil(() => callWebhook('allowed')).toMatch(/^201 .*did not run the webhook of default\/allowed/);
    await rule.remove();
    await pollUntil(() => callWebhook('allowed')).toContain('are simulated, so no process answers');

    await cluster.simulate({ labels: { app: 'allowed' }, webhooks: 'allow' });
    expect(await callWebhook('allowed')).toMatch(/^201 /);
    await cluster.patch('deployment/allowed', { spec: { replicas: 0 } });
    await pollUntil(() => callWebhook('allowed')).toContain('default/allowed has no ready pod');
  });

  test('admits with the certificate in a Secret that its caBundle trusts', async () => {
    const { cert, key, caBundle } = issueCertificate('pinned');
    await applySimulatedService(cluster, 'pinned');
    await cluster.apply(serviceWebhook('pinned', { caBundle }));
    await cluster.simulate({ labels: { app: 'pinned' }, webhooks: 'allow' });
    await pollUntil(() => callWebhook('pinned')).toContain('no Secret in the namespace default has a key');
    await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls' }, stringData: { cert, key } });
    expect(await callWebhook('pinned')).toMatch(/^201 .*did not run the webhook/);
  });
});

test("an ExternalName Service still reaches the user's own server", async () => {
  const { caBundle, ...keyPair } = issueCertificate('external');
  await using server = createServer(keyPair, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    const denial = { uid: review.uid, allowed: false, status: { message: 'denied on loopback' } };
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    response.end(JSON.stringify({ apiVersion, kind, response: denial }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const spec = { type: 'ExternalName', externalName: '127.0.0.1' };
  await cluster.apply([
    { apiVersion: 'v1', kind: 'Service', metadata: { name: 'external' }, spec },
    serviceWebhook('external', { caBundle, port: server.address().port }),
  ]);
  await pollUntil(() => callWebhook('external')).toContain('denied on loopback');
});

test('a proxy request to a simulated pod or node port is refused with the reason', async () => {
  await cluster.apply(pod('idle'));
  await cluster.waitFor('pod/idle', isReady);
  await expect(api.get('/api/v1/namespaces/default/pods/idle:80/proxy/')).rejects.toThrow('default/idle is simulated');
  await expect(api.get('/api/v1/nodes/node-0:9100/proxy/')).rejects.toThrow('the node node-0 is simulated');
});

test("a node's stats and resource metrics have the scripted usage of its own pods", async () => {
  const annotations = { 'kubeling/cpu': '250m', 'kubeling/memory': '64Mi' };
  await cluster.apply(pod('busy', { annotations, spec: { nodeName: 'node-1' } }));
  await cluster.waitFor('pod/busy', isReady);
  const findPodStats = async (node: string) =>
    (await api.get(`/api/v1/nodes/${node}/proxy/stats/summary`)).pods.find(({ podRef }) => podRef.name === 'busy');
  expect(await findPodStats('node-1')).toMatchObject({
    cpu: { usageNanoCores: 250e6 },
    containers: [{ name: 'app', memory: { workingSetBytes: 2 ** 26 } }],
  });
  expect(await findPodStats('node-0')).toBeUndefined();
  expect((await api.send('GET', '/api/v1/nodes/node-1/proxy/metrics/resource')).body.toString()).toContain(
    `pod_memory_working_set_bytes{namespace="default",pod="busy"} ${2 ** 26}`,
  );
});

test('APIServices behind simulated pods are available, and do not block the deletion of a namespace', async () => {
  await applySimulatedService(cluster, 'aggregated');
  const trustSettings = {
    a: { insecureSkipTLSVerify: true },
    later: { insecureSkipTLSVerify: true },
    b: {},
    c: { caBundle: issueCertificate('lost').caBundle },
  };
  for (const [name, trust] of Object.entries(trustSettings)) {
    const group = `${name}.example.com`;
    const service = { namespace: 'default', name: 'aggregated' };
    await cluster.apply({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1.${group}` },
      spec: { group, version: 'v1', groupPriorityMinimum: 100, versionPriority: 100, service, ...trust },
    });
    await pollUntil(() => api.get(`/apis/${group}/v1`).catch(String)).toMatchObject({ resources: [] });
  }
  await expect(api.get('/apis/a.example.com/v1/widgets')).rejects.toThrow('default/aggregated are simulated');
  await cluster.apply(namespace('temporary'));
  await cluster.remove('namespace/temporary');
  await cluster.waitForDeletion('namespace/temporary');
});

describe('Helm', () => {
  let runHelm: (args: string[], options?: object) => Promise<{ stdout: string }>;
  beforeAll(async () => {
    const helm = await installCondaTool('kubernetes-helm', 'helm');
    const env = { KUBECONFIG: cluster.kubeconfigPath, HOME: createScratchDirectory() };
    runHelm = (args: string[], options = {}) =>
      execa(helm, args, { env, cwd: join(projectRoot, 'testdata/charts'), ...options });
    await cluster.reset();
  });

  test('installs a chart with v1beta1.metrics.k8s.io, and the API works before and after', async () => {
    const ref = 'apiservice/v1beta1.metrics.k8s.io';
    const waitForMetrics = async (serviceName: string) => {
      await cluster.waitFor(ref, ({ spec }) => spec.service.name === serviceName);
      await pollUntil(() => api.get('/apis/metrics.k8s.io/v1beta1/nodes').catch(String)).toMatchObject({
        items: { length: 2 },
      });
    };
    // `install` makes the same lookup. With a command of its own, the test does not depend on how long Helm renders.
    await runHelm(['history', 'usage'], { reject: false });
    await cluster.waitFor(ref, ({ metadata }) => metadata.annotations['meta.helm.sh/release-name'] === 'usage');
    await runHelm(['install', 'usage', './metrics-server', '--wait']);
    await waitForMetrics('usage');
    await cluster.waitFor(ref, ({ metadata }) => !metadata.labels['kubeling/identity']);
    const installed = await cluster.checkpoint();
    await cluster.reset();
    await waitForMetrics('kubeling-simulator');
    await cluster.restore(installed);
    await waitForMetrics('usage');
    await cluster.stopComponent('simulator');
    await cluster.startComponent('simulator');
    await waitForMetrics('usage');
    await runHelm(['uninstall', 'usage']);
    await waitForMetrics('kubeling-simulator');
  });

  test('a test fails and says why, unless a rule sets its outcome', async () => {
    await runHelm(['install', 'tested', './tested']);
    for (const name of ['pod-test', 'job-test'])
      await expect(runHelm(['test', 'tested', '--filter', `name=${name}`])).rejects.toThrow(/failed/i);
    const failedPods = await cluster.list('pods', { fieldSelector: 'status.phase=Failed' });
    expect(failedPods).toHaveLength(2);
    for (const { metadata } of failedPods) {
      const { body } = await api.send('GET', `/api/v1/namespaces/default/pods/${metadata.name}/log`);
      expect(body.toString()).toContain('cannot run on a simulated node');
    }
    await cluster.simulate({ image: 'test', outcome: 'succeed' });
    expect((await runHelm(['test', 'tested', '--filter', 'name=job-test'])).stdout).toContain('Succeeded');
  });
});
