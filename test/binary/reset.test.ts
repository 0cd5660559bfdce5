import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import {
  brokenWebhook,
  diffObjects,
  ownerReference,
  readClusterState,
  service,
  widget,
  withApi,
} from '../support/cluster-state.ts';
import { createScratchDirectory, kubectl, kubeling } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace, pod } from '../support/objects.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const RBAC = 'rbac.authorization.k8s.io';
const POLL_OPTIONS = { timeout: 60_000, interval: 20 };

let cluster: Cluster;
let created: Record<string, object>;

beforeAll(async () => {
  const items = [namespace('kept'), configMap('kept', { a: '1' }), deployment('kept', 2), service('kept')];
  const manifests = [createScratchDirectory({ 'kept.json': { apiVersion: 'v1', kind: 'List', items } })];
  cluster = await createCluster({ name: 'reset', nodes: 2, manifests });
  created = await readClusterState(cluster);
});
afterEach(async () => {
  await cluster.reset();
  expect(diffObjects(await readClusterState(cluster), created)).toEqual([]);
});
afterAll(() => cluster?.delete());

const sendDryRun = (path: string, body: object) =>
  withApi(cluster, (api) => api.post(path, body, { query: { dryRun: 'All' } }));
const getOutcome = (attempt: Promise<unknown>) =>
  attempt.then(
    () => 'accepted',
    ({ message }) => message,
  );
const waitForReplicas = (name: string, count: number) =>
  cluster.waitFor(name, ({ status }) => status?.readyReplicas === count);

test('the baseline includes the pods of the manifests', () => {
  expect(created['deployments.apps/default/kept']).toMatchObject({ status: { readyReplicas: 2 } });
  expect(Object.keys(created)).toEqual(
    expect.arrayContaining(['serviceaccounts/kept/default', 'configmaps/kept/kube-root-ca.crt']),
  );
  expect(created[`clusterroles.${RBAC}//admin`]).toHaveProperty('rules.0');
});

test('another process can reset, and restarts nothing', async () => {
  const before = await cluster.components();
  await cluster.apply([namespace('team'), deployment('web', 3, { namespace: 'team' })]);
  await cluster.remove('configmap/kept');
  expect((await kubeling(['reset', '--name', 'reset'])).stdout).toBe('The cluster reset is reset.');
  expect(diffObjects(await readClusterState(cluster), created)).toEqual([]);
  expect(await cluster.components()).toEqual(before);
});

test('a terminating namespace accepts objects when reset returns', async () => {
  await cluster.apply(configMap('held', {}, { namespace: 'kept', finalizers: ['example.com/never'] }));
  await cluster.remove('namespace/kept');
  await cluster.reset();
  await sendDryRun('/api/v1/namespaces/kept/configmaps', configMap('x'));
});

test('a cluster IP and a node port are free when reset returns', async () => {
  const fixed = (name: string) =>
    service(name, { type: 'NodePort', clusterIP: '10.96.0.50', ports: [{ port: 80, nodePort: 30050 }] });
  await cluster.apply(fixed('first'));
  await cluster.reset();
  await cluster.apply(fixed('second'));
});

test.each(['Mutating', 'Validating'] as const)(
  'a broken %s webhook no longer applies when reset returns',
  async (kind) => {
    await cluster.apply(brokenWebhook(kind));
    await expect
      .poll(() => getOutcome(sendDryRun(CONFIG_MAPS, configMap('x'))), POLL_OPTIONS)
      .toMatch('broken.example.com');
    await cluster.reset();
    await sendDryRun(CONFIG_MAPS, configMap('x'));
  },
);

test('an admission policy, which the apiserver compiles only once a second, no longer applies when reset returns', async () => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
  const object = (kind: string, spec: object) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: 'never' },
    spec,
  });
  await cluster.apply([
    object('ValidatingAdmissionPolicy', {
      matchConstraints: { resourceRules },
      validations: [{ expression: 'false' }],
    }),
    object('ValidatingAdmissionPolicyBinding', { policyName: 'never', validationActions: ['Deny'] }),
  ]);
  await expect.poll(() => getOutcome(sendDryRun(CONFIG_MAPS, configMap('x'))), POLL_OPTIONS).toMatch('never');
  await cluster.reset();
  await sendDryRun(CONFIG_MAPS, configMap('x'));
});

test('a quota and role bindings no longer apply when reset returns', async () => {
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' };
  const grant = (kind: string) => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { name: 'ada' },
    roleRef,
    subjects: [{ kind: 'User', name: 'ada' }],
  });
  const quota = {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'none' },
    spec: { hard: { configmaps: 0 } },
  };
  const readAsAda = () =>
    getOutcome(withApi(cluster, (api) => api.get(CONFIG_MAPS, { headers: { 'impersonate-user': 'ada' } })));
  await cluster.apply([grant('RoleBinding'), grant('ClusterRoleBinding'), quota]);
  await expect.poll(readAsAda, POLL_OPTIONS).toBe('accepted');
  await expect.poll(() => getOutcome(sendDryRun(CONFIG_MAPS, configMap('x'))), POLL_OPTIONS).toMatch('exceeded quota');
  await cluster.reset();
  expect(await Promise.all([readAsAda(), getOutcome(sendDryRun(CONFIG_MAPS, configMap('x')))])).toEqual([
    expect.stringMatching('forbidden'),
    'accepted',
  ]);
});

test('a CRD leaves discovery, and is restored with its objects and their garbage collection', async () => {
  const [, owner] = await cluster.apply([crd('Widget'), widget('w')]);
  await cluster.apply(configMap('child', {}, { ownerReferences: [ownerReference(owner)] }));
  const checkpoint = await cluster.checkpoint();
  await cluster.reset();
  expect(await kubectl(cluster, ['get', '--raw', '/apis'])).not.toMatch('example.com');
  expect(await getOutcome(withApi(cluster, (api) => api.get('/apis/example.com/v1/widgets')))).toMatch(/not f/);

  await cluster.restore(checkpoint);
  expect((await cluster.get('widget/w')).metadata.uid).toBe(owner.metadata.uid);
  await cluster.remove('widget/w');
  await cluster.waitForDeletion('configmap/child', { timeout: '20s' });
});

test('a StatefulSet pod that moved to another node is restored, and new pods are scheduled', async () => {
  const { spec } = deployment('db');
  await cluster.apply({
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name: 'db' },
    spec: { ...spec, serviceName: 'db' },
  });
  await waitForReplicas('statefulset/db', 1);
  const [checkpoint, first] = [await cluster.checkpoint(), await cluster.get('pod/db-0')];
  await cluster.patch(`node/${first.spec.nodeName}`, { spec: { unschedulable: true } });
  await cluster.apply(
    pod('sees-the-cordon', { spec: { nodeSelector: { 'kubernetes.io/hostname': first.spec.nodeName } } }),
  );
  await cluster.remove('pod/db-0');
  await cluster.waitFor('pod/db-0', ({ spec }) => spec.nodeName && spec.nodeName !== first.spec.nodeName);

  await cluster.restore(checkpoint);
  expect(await cluster.get('pod/db-0')).toMatchObject({ metadata: { uid: first.metadata.uid }, spec: first.spec });
  await cluster.apply(pod('next'));
  await cluster.waitFor('pod/next', ({ status }) => status.phase === 'Running');
});

test('the garbage collector forgets that a restored owner was deleted, even if its dependents are gone', async () => {
  const restoredOwner = ownerReference(await cluster.get('configmap/kept'));
  await cluster.apply(configMap('first-child', {}, { ownerReferences: [restoredOwner] }));
  await cluster.remove('configmap/kept');
  await cluster.waitForDeletion('configmap/first-child');
  await cluster.reset();

  const [other] = await cluster.apply(configMap('other'));
  await cluster.apply(configMap('child', {}, { ownerReferences: [restoredOwner, ownerReference(other)] }));
  await cluster.remove(other);
  const child = await cluster.waitFor('configmap/child', ({ metadata }) => metadata.ownerReferences?.length === 1);
  expect(child.metadata.ownerReferences).toEqual([restoredOwner]);
});

test('an object whose deletion was reverted can still be collected', async () => {
  const [owner] = await cluster.apply(configMap('owner'));
  await cluster.apply(configMap('child', {}, { ownerReferences: [ownerReference(owner)] }));
  const checkpoint = await cluster.checkpoint();
  await cluster.patch('configmap/child', { metadata: { finalizers: ['example.com/never'] } });
  await withApi(cluster, (api) => api.delete(`${CONFIG_MAPS}/child`));
  await cluster.restore(checkpoint);
  await cluster.remove(owner);
  await cluster.waitForDeletion('configmap/child');
});

test("a Service's endpoint slices follow its pods again", async () => {
  const endpoints = async () =>
    (await cluster.list('endpointslices', { labelSelector: 'kubernetes.io/service-name=kept' })).flatMap(
      (slice) => slice.endpoints ?? [],
    ).length;
  for (const replicas of [5, 3]) {
    await cluster.patch('deployment/kept', { spec: { replicas } });
    await expect.poll(endpoints, POLL_OPTIONS).toBe(replicas);
    await cluster.reset();
    expect(await endpoints()).toBe(2);
  }
});

test('workloads that were interrupted complete under the same names', async () => {
  const template = { spec: { ...pod('').spec, restartPolicy: 'Never' } };
  const job = {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'work' },
    spec: { template, completions: 8, parallelism: 8 },
  };
  const workloads = [namespace('team'), deployment('web', 30, { namespace: 'team' }), job];
  await cluster.apply(workloads);
  await cluster.waitFor('deployment/web', ({ status }) => status?.observedGeneration, { namespace: 'team' });
  await cluster.reset();
  await cluster.apply(workloads);
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 30, { namespace: 'team' });
  await cluster.waitFor('job/work', ({ status }) => status?.succeeded === 8);
});

test("failed nodes, pod rules and the deletion of the simulator's API are reverted", async () => {
  await cluster.simulate({ outcome: 'image-pull-error', allowUnmatched: true });
  await cluster.failNode('node-0');
  await cluster.remove('apiservice/v1beta1.metrics.k8s.io');
  await cluster.reset();
  await cluster.apply(pod('next', { spec: { nodeSelector: { 'kubernetes.io/hostname': 'node-0' } } }));
  await cluster.waitFor('pod/next', ({ status }) => status.phase === 'Running');
  expect(await kubectl(cluster, ['top', 'nodes'])).toMatch('node-0');
});

test.each([['kube-scheduler', 'simulator'], ['etcd']])('stopped components run again: %s', async (...names) => {
  for (const name of names.slice(1)) await cluster.stopComponent(name);
  await cluster.apply(brokenWebhook('Validating'));
  await cluster.stopComponent(names[0]);
  await cluster.reset();
  expect(new Set((await cluster.components()).map(({ status }) => status))).toEqual(new Set(['running']));
  await cluster.apply(deployment('next'));
  await waitForReplicas('deployment/next', 1);
});

test('controllers reconcile a restored state that was not yet reconciled', async () => {
  await cluster.stopComponent('kube-controller-manager');
  const [saved] = await cluster.apply([deployment('web', 3), namespace('bare')]);
  const checkpoint = await cluster.checkpoint();
  await cluster.startComponent('kube-controller-manager');
  await waitForReplicas('deployment/web', 3);
  await cluster.restore(checkpoint);
  expect((await waitForReplicas('deployment/web', 3)).metadata.uid).toBe(saved.metadata.uid);
  await cluster.waitFor('serviceaccount/default', undefined, { namespace: 'bare' });
});

test('a client that keeps writing makes it fail, and is named with its object', async () => {
  let writing = true;
  const writer = withApi(cluster, async (api) => {
    const keepWriting = async () => {
      while (writing) await getOutcome(api.post(CONFIG_MAPS, configMap('recreated', { a: 'b' }))).then(() => sleep(1));
    };
    await Promise.all([keepWriting(), keepWriting()]);
  });
  await cluster.waitFor('configmap/recreated');
  const outcome = await getOutcome(cluster.reset());
  writing = false;
  await writer;
  expect(outcome).toMatch('some client keeps writing to it.\n  configmaps/recreated in default, created by outsider\n');
  await cluster.apply(pod('next'));
  await cluster.waitFor('pod/next', ({ status }) => status.phase === 'Running');
});

test('a watcher that disconnects at any point of a reset can resume without a gap', async () => {
  const added = await cluster.apply(Array.from({ length: 150 }, (_, index) => configMap(`many-${index}`)));
  const query = { resourceVersion: Math.max(...added.map(({ metadata }) => Number(metadata.resourceVersion))) };
  await cluster.reset();
  const revisions: string[] = [];
  await withApi(cluster, async (api) => {
    for await (const { object } of api.watch(CONFIG_MAPS, { query })) {
      if (revisions.push(object.metadata.resourceVersion) === added.length) break;
    }
  });
  expect(new Set(revisions).size).toBe(added.length);
});

test('a state larger than one etcd request is restored, and Events still expire', async () => {
  const big = Array.from({ length: 14 }, (_, index) =>
    configMap(`big-${index}`, { text: `${index % 10}`.repeat(900_000) }),
  );
  const involvedObject = { kind: 'ConfigMap', namespace: 'default', name: 'kept' };
  await cluster.apply([...big, { apiVersion: 'v1', kind: 'Event', metadata: { name: 'noted' }, involvedObject }]);
  const checkpoint = await cluster.checkpoint();
  await cluster.reset();
  expect((await cluster.list('events')).map(({ metadata }) => metadata.name)).not.toContain('noted');
  await cluster.restore(checkpoint);
  expect((await cluster.get('configmap/big-13')).data).toEqual(big[13].data);
  const { stdout } = await kubeling([
    'etcdctl',
    '--name',
    'reset',
    '--',
    'get',
    '/registry/events/default/noted',
    '-w',
    'json',
  ]);
  expect(JSON.parse(stdout as string).kvs[0].lease).toBeGreaterThan(0);
});
