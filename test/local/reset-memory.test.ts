// Each test leaves something in a component's memory, resets, and checks that it is gone. They fail when a rule of
// src/reset/component-memory.ts is missing, or when upstream changes a metric or cache that reset relies on.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { HttpClient } from '../../src/kube/http.ts';
import { widget, withApi } from '../support/cluster-state.ts';
import { startConversionWebhook } from '../support/conversion-webhook.ts';
import { getComponentConnection, getJson } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace, pod } from '../support/objects.ts';
import { createAutoscaler, createJob, createLimitRange, createObject, killReset } from '../support/reset-histories.ts';

const isBinary = runtimeConfig.runtime === 'binary';
const POLL_OPTIONS = { timeout: 30_000, interval: 20 };
const items = [deployment('base', 2), createJob('base', { suspend: true })];
const auditPolicy = {
  rules: [{ level: 'Metadata', verbs: ['create', 'patch'], resources: [{ resources: ['configmaps'] }] }],
};

let cluster: Cluster;
let config: object;
beforeAll(async () => {
  const manifests = [createScratchDirectory({ 'base.json': { apiVersion: 'v1', kind: 'List', items } })];
  config = { ...runtimeConfig, manifests, nodeImages: true, components: { 'kube-apiserver': { auditPolicy } } };
  cluster = await createCluster(config);
});
afterEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const getPid = async (name: string) => (await cluster.components()).find((each) => each.name === name)?.pid as number;
const waitForReplicas = (name: string, count: number) =>
  cluster.waitFor(`deployment/${name}`, ({ status }) => status?.readyReplicas === count);
const getStatus = async () => (await getJson('clusters')).find(({ name }) => name === cluster.name);

/** Returns the components that `work` restarted. */
async function listRestarts(work: () => Promise<unknown>) {
  const before = await cluster.components();
  await work();
  return (await cluster.components()).filter(({ pid }, index) => pid !== before[index].pid).map(({ name }) => name);
}

test('Events that are still queued at a reset do not arrive after it', async () => {
  await cluster.apply(Array.from({ length: 10 }, (_, index) => deployment(`burst-${index}`, 8)));
  await waitForReplicas('burst-0', 8);
  await cluster.reset();
  await cluster.waitForIdle();
  expect((await cluster.list('events')).filter(({ metadata }) => metadata.name.startsWith('burst-'))).toEqual([]);
  const metrics = await cluster.metrics('kube-controller-manager');
  for (const name of ['rate_limiter', 'request'])
    expect(metrics.sum(`rest_client_${name}_duration_seconds_count`, { verb: 'POST' })).toBeGreaterThan(0);
});

test.runIf(isBinary)('a test that only adds objects restarts nothing', async () => {
  await cluster.apply([namespace('team'), deployment('web', 10, { namespace: 'team' }), createJob('once')]);
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 10, { namespace: 'team' });
  await cluster.apply(pod('other', { spec: { containers: [{ name: 'app', image: 'other:1' }] } }));
  await cluster.waitFor('node/node-0', ({ status }) => JSON.stringify(status.images ?? []).includes('other:1'));
  expect(await listRestarts(() => cluster.reset())).toEqual([]);
});

test.runIf(isBinary)('the scheduler has processed every deletion when reset returns', async () => {
  await cluster.apply(deployment('web', 30));
  await waitForReplicas('web', 30);
  await cluster.reset();
  const metrics = await cluster.metrics('kube-scheduler');
  const getCount = (event: string) => metrics.sum('scheduler_event_handling_duration_seconds_count', { event });
  expect(getCount('AssignedPodAdd') - getCount('AssignedPodDelete')).toBe(2);
});

test.runIf(isBinary)("resets compact etcd's history", async () => {
  await cluster.apply(Array.from({ length: 1000 }, (_, index) => configMap(`many-${index}`)));
  await cluster.reset();
  const { stderr } = await kubeling(['etcdctl', '--name', cluster.name, '--', 'get', 'a', '--rev=2'], {
    reject: false,
  });
  expect(stderr).toContain('has been compacted');
});

test.runIf(isBinary)("a reset restarts an apiserver whose heap has grown with the earlier tests' objects", async () => {
  await using growing = await createCluster(runtimeConfig);
  const getApiserverPid = async () => (await growing.components()).find(({ name }) => name === 'kube-apiserver')?.pid;
  const firstPid = await getApiserverPid();
  // Each round has the revisions that make its reset measure the heap, and leaves 60 MB in the watch cache.
  const data = { text: 'x'.repeat(30_000) };
  let roundCount = 0;
  for (; roundCount < 8 && (await getApiserverPid()) === firstPid; roundCount++) {
    await growing.apply(Array.from({ length: 1000 }, (_, index) => configMap(`large-${index}`, data)));
    await growing.reset();
  }
  expect(await getApiserverPid()).not.toBe(firstPid);
  expect(roundCount).toBeGreaterThan(2);
  await growing.apply(deployment('web', 2));
  await growing.waitForRollout('deployment/web');
  const secondPid = await getApiserverPid();
  await growing.reset();
  expect(await getApiserverPid()).toBe(secondPid);
});

describe.runIf(isBinary)('a saved CRD with two versions', () => {
  const { spec, ...rest } = crd('Widget');
  const versions = [...spec.versions, { ...spec.versions[0], name: 'v1beta1', storage: false }];
  const saveCrd = async (conversion?: object) => {
    await cluster.apply({ ...rest, spec: { ...spec, versions, conversion } });
    return cluster.checkpoint();
  };
  const listCachedNames = async () => {
    const path = '/apis/example.com/v1beta1/widgets?resourceVersion=0';
    return JSON.parse(await kubectl(cluster, ['get', '--raw', path])).items.map(({ metadata }) => metadata.name);
  };

  test("has no earlier test's object in the cache of a version that its stopped webhook converts", async () => {
    const webhook = await startConversionWebhook();
    const saved = await saveCrd(webhook.conversion);
    await cluster.apply(widget('earlier'));
    await expect.poll(listCachedNames, POLL_OPTIONS).toEqual(['earlier']);
    webhook.stop();
    await cluster.restore(saved);
    expect(await listCachedNames()).toEqual([]);

    // The cache cannot convert this object, and would report it once the webhook runs again.
    await cluster.apply(widget('deleted'));
    await cluster.remove(widget('deleted'));
    expect(await listRestarts(() => cluster.restore(saved))).toEqual(['kube-controller-manager']);
    await cluster.apply(configMap('unrelated'));
    expect(await listRestarts(() => cluster.restore(saved))).toEqual([]);
  });

  test('is watched by a garbage collector without a back-off after a test has changed it', async () => {
    const saved = await saveCrd();
    await cluster.apply(widget('earlier'));
    expect(await listRestarts(() => cluster.restore(saved))).toEqual([]);
    expect(await listCachedNames()).toEqual([]);
    await cluster.patch('crd/widgets.example.com', { spec: { names: { categories: ['all'] } } });
    expect(await listRestarts(() => cluster.restore(saved))).toEqual(['kube-controller-manager']);
  });
});

describe('a kind that the controllers discovered and could not list', () => {
  const { spec, ...rest } = crd('Widget');
  const versions = [...spec.versions, { ...spec.versions[0], name: 'v2', storage: false }];
  const clientConfig = { service: { namespace: 'default', name: 'absent' } };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };

  test.each(['the reset', 'the test'])('blocks no controller after %s removed it', async (remover) => {
    await cluster.apply([{ ...rest, spec: { ...spec, versions, conversion } }, widget('unconverted')]);
    await cluster.stopComponent('kube-controller-manager');
    await cluster.startComponent('kube-controller-manager');
    await cluster.waitForIdle();
    if (remover === 'the test') {
      await cluster.remove('crd/widgets.example.com');
      await cluster.waitForDeletion('crd/widgets.example.com');
    }
    await cluster.reset();

    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'absent', uid: 'absent' }];
    const quota = createObject('v1', 'ResourceQuota', 'few', { spec: { hard: { pods: 9 } } });
    await cluster.apply([configMap('orphan', {}, { ownerReferences }), quota]);
    // They would be blocked for 30 s.
    await cluster.waitForDeletion('configmap/orphan', { timeout: '10s' });
    await cluster.waitFor('resourcequota/few', ({ status }) => status?.hard, { timeout: '10s' });
    expect(await cluster.list('resourcequotas', { namespace: 'kube-system' })).toEqual([]);
    expect(await cluster.list('podtemplates', { namespace: 'kube-system' })).toEqual([]);
  });
});

test('a saved Job has no back-off', async () => {
  await cluster.simulate({ labels: { app: 'job' }, outcome: 'fail' });
  await cluster.patch('job/base', { spec: { suspend: false } });
  await cluster.waitFor('job/base', ({ status }) => status?.failed);
  await cluster.reset();
  await cluster.patch('job/base', { spec: { suspend: false } });
  // The back-off would be 10 s.
  await cluster.waitFor('job/base', ({ status }) => status?.active || status?.succeeded, { timeout: '8s' });
});

test('an autoscaler does not inherit the recommendation of a deleted one with the same name', async () => {
  await cluster.apply([
    deployment('web', 6, {
      spec: { containers: [{ name: 'app', image: 'app', resources: { requests: { cpu: 1 } } }] },
    }),
    createAutoscaler('web', 1),
  ]);
  await cluster.waitFor('hpa/web', ({ status }) => status?.desiredReplicas === 6);
  await cluster.remove('hpa/web');
  const restarts = await listRestarts(() => cluster.reset());
  if (isBinary) expect(restarts).toEqual(['kube-controller-manager']);
  await cluster.apply([
    deployment('web', 1, {
      spec: { containers: [{ name: 'app', image: 'app', resources: { requests: { cpu: 1 } } }] },
    }),
    createAutoscaler('web', 1),
  ]);
  const { status } = await cluster.waitFor('hpa/web', ({ status }) => status?.currentMetrics?.[0]?.resource);
  expect(status.desiredReplicas).toBe(1);
});

test("an Event's count starts at 1", async () => {
  for (let round = 0; round < 2; round++) {
    await cluster.patch('deployment/base', { spec: { replicas: 3 } });
    const listCounts = async () =>
      (await cluster.list('events')).filter(({ message }) => message.endsWith('from 2 to 3')).map(({ count }) => count);
    await expect.poll(listCounts, POLL_OPTIONS).toEqual([1]);
    await cluster.reset();
  }
});

test('a removed LimitRange sets no defaults, even if the apiserver has cached it', async () => {
  // The cache keeps a LimitRange only if the first lookup in a namespace precedes the informer's event.
  const names = Array.from({ length: 40 }, (_, index) => `limited-${index}`);
  const createPod = (api, name: string) =>
    api.post(`/api/v1/namespaces/${name}/pods`, pod('probe'), { query: { dryRun: 'All' } });
  const createNamespaces = async () => {
    await cluster.apply(names.map((name) => namespace(name)));
    for (const name of names) await cluster.waitFor('serviceaccount/default', undefined, { namespace: name });
  };
  await createNamespaces();
  await withApi(cluster, (api) =>
    Promise.all(
      names.flatMap((name) => [
        api.post(`/api/v1/namespaces/${name}/limitranges`, createLimitRange()),
        createPod(api, name),
      ]),
    ),
  );
  await cluster.reset();
  await createNamespaces();
  const pods = await withApi(cluster, (api) => Promise.all(names.map((name) => createPod(api, name))));
  expect(pods.filter(({ spec }) => spec.containers[0].resources.limits)).toEqual([]);
});

test.runIf(isBinary)('saved quotas and LimitRanges apply when a restore returns, without a restart', async () => {
  await cluster.apply([
    createLimitRange(),
    createObject('v1', 'ResourceQuota', 'none', { spec: { hard: { secrets: 0 } } }),
  ]);
  const checkpoint = await cluster.checkpoint();
  await cluster.patch('limitrange/limits', { spec: { limits: [{ type: 'Container', default: { cpu: '20m' } }] } });
  await cluster.patch('resourcequota/none', { spec: { hard: { secrets: 5 } } });
  expect(await listRestarts(() => cluster.restore(checkpoint))).toEqual([]);
  await expect(cluster.apply(createObject('v1', 'Secret', 'a', {}))).rejects.toThrow('exceeded quota');
  const [limited] = await cluster.apply(pod('limited'));
  expect(limited.spec.containers[0].resources.limits).toEqual({ cpu: '10m' });
});

test("the audit log, kubectl's discovery cache and the kubeconfig have nothing of the earlier test", async () => {
  const kubeconfig = readFileSync(cluster.kubeconfigPath, 'utf8');
  const createKind = (kind: string) => {
    const definition = crd(kind);
    return { ...definition, spec: { ...definition.spec, names: { ...definition.spec.names, shortNames: ['short'] } } };
  };
  await cluster.apply([configMap('earlier'), createKind('Widget')]);
  await kubectl(cluster, ['get', 'short']);
  await kubectl(cluster, ['config', 'set-context', '--current', '--namespace=other']);
  expect(await cluster.logs('kube-apiserver', { audit: true })).toContain('earlier');
  const checkpoint = await cluster.checkpoint();

  await cluster.reset();

  expect(readFileSync(cluster.kubeconfigPath, 'utf8')).toBe(kubeconfig);
  await cluster.apply([configMap('later'), createKind('Gadget'), widget('one', {}, 'Gadget')]);
  expect(await kubectl(cluster, ['get', 'short', '-o', 'name'])).toBe('gadget.example.com/one');
  const auditLog = await cluster.logs('kube-apiserver', { audit: true });
  expect([auditLog.includes('earlier'), auditLog.includes('later')]).toEqual([false, true]);
  await cluster.restore(checkpoint);
  expect(readFileSync(cluster.kubeconfigPath, 'utf8')).toContain('namespace: other');
});

test.runIf(isBinary).each([
  [['kube-scheduler'], []],
  [['simulator'], ['kube-controller-manager', 'kube-scheduler']],
  [['kube-scheduler', 'simulator'], ['kube-controller-manager']],
  [['etcd'], ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'simulator']],
])('stalled components are restarted: %j', async (names, others) => {
  await cluster.apply(configMap('leftover'));
  for (const name of names) process.kill(await getPid(name), 'SIGSTOP');
  expect((await listRestarts(() => cluster.reset())).toSorted()).toEqual([...names, ...others].toSorted());
  await expect(cluster.get('configmap/leftover')).rejects.toThrow('not found');
  await cluster.apply(deployment('next'));
  await waitForReplicas('next', 1);
});

test('after a killed reset new pods run, and the status is degraded until the next reset', async () => {
  // The restart that this requires keeps the reset running until it is killed.
  await cluster.patch('job/base', { metadata: { labels: { edited: 'true' } } });
  await killReset(cluster, 150);
  await cluster.apply(pod('next', { spec: { nodeName: 'node-0' } }));
  // The reset paused the simulator, which would otherwise last 30 s.
  await cluster.waitFor('pod/next', ({ status }) => status.phase === 'Running', { timeout: '20s' });
  expect(await getStatus()).toMatchObject({ status: 'degraded', problem: expect.stringContaining('kubeling reset') });
  await cluster.reset();
  expect(await getStatus()).toMatchObject({ status: 'running' });
});

test.runIf(isBinary)(
  "the simulator's resync after a killed reset does not end the pause of the next reset",
  async () => {
    const simulator = new HttpClient(getComponentConnection(cluster.name, 'simulator'));
    onTestFinished(() => simulator.close());
    const apiserverPid = await getPid('kube-apiserver');
    // The resync cannot finish its lists before the pause.
    process.kill(apiserverPid, 'SIGSTOP');
    const resync = simulator.send('POST', '/catch-up');
    await sleep(300);
    const pause = simulator.send('POST', '/catch-up?hold=true');
    await sleep(300);
    process.kill(apiserverPid, 'SIGCONT');
    expect(await Promise.all([resync, pause])).toMatchObject([{ status: 200 }, { status: 200 }]);

    await cluster.apply(pod('next', { spec: { nodeName: 'node-0' } }));
    await sleep(500);
    expect((await cluster.get('pod/next')).status.phase).toBe('Pending');
    await simulator.send('POST', '/catch-up');
    expect((await cluster.get('pod/next')).status.phase).toBe('Running');
  },
);

test('a checkpoint of a busy cluster names the pending work', async () => {
  expect((await cluster.checkpoint()).pendingWork).toEqual([]);
  const warnings: string[] = [];
  const onWarning = ({ code }) => warnings.push(code);
  process.on('warning', onWarning);
  onTestFinished(() => void process.off('warning', onWarning));
  // No kubelet reports on a pod of a missing node.
  await cluster.apply(pod('orphan', { spec: { nodeName: 'missing' } }));
  expect((await cluster.checkpoint()).pendingWork.join()).toContain('a Pending pod has no status');
  await sleep(0);
  expect(warnings).toContain('KUBELING_NOT_IDLE');
});

test.runIf(isBinary)(
  'a reconfigure that restarts the apiserver restarts its clients, whose informers would back off',
  async () => {
    const components = { 'kube-apiserver': { auditPolicy, extraArgs: { 'max-requests-inflight': '900' } } };
    expect(await listRestarts(() => cluster.reconfigure({ ...config, components }))).toEqual(
      expect.arrayContaining(['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'simulator']),
    );
    await cluster.apply(deployment('web', 20));
    await cluster.waitForRollout('deployment/web');
    await cluster.reset();
    await cluster.waitForIdle();
    expect(await cluster.list('pods')).toHaveLength(2);
  },
);
