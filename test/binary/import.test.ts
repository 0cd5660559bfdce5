import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { dump as toYaml } from 'js-yaml';
import { createCluster, UsageError } from 'kubeling';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { buildNode, buildPod, buildPodSpec, buildWorkload, buildZonalVolume, ZONE } from '../support/dumps.ts';
import { createScratchDirectory, createUniqueName, kubectl, kubeling } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace } from '../support/objects.ts';
import { isReady } from '../support/simulation.ts';

const cluster = await createCluster({ name: createUniqueName() });
afterAll(() => cluster.delete());
beforeEach(() => cluster.reset());

const runImport = (args: string[], options = {}) => kubeling(['import', '--name', cluster.name, ...args], options);
const formatNotes = (notes) => notes.map(({ kind, names, reason }) => `${kind} ${names.join(',')}: ${reason}`);
const describePods = (pods) =>
  pods.map(({ metadata, spec, status }) => `${metadata.name} ${metadata.uid} ${spec.nodeName} ${status.phase}`).sort();
const listPods = async () => describePods(await cluster.list('pods', { allNamespaces: true }));
const spec = buildPodSpec({ cpu: '500m' });

test('imports what kubectl wrote, and no controller replaces a pod', async () => {
  const { template, selector } = deployment('db', 1, { annotations: { note: '<a & b>', 10: 'x', 9: 'y' } }).spec;
  const volumeClaimTemplates = [
    {
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  await cluster.apply([
    namespace('shop'),
    deployment('web', 2, { namespace: 'shop' }),
    { ...deployment('db'), kind: 'StatefulSet', spec: { replicas: 2, template, selector, volumeClaimTemplates } },
    { ...deployment('agent'), kind: 'DaemonSet', spec: { ...deployment('agent').spec, replicas: undefined } },
  ]);
  await cluster.waitForRollout('statefulset/db');
  await cluster.getPlacement();
  const expected = await listPods();
  expect(expected).toHaveLength(5);
  // Neither has ControllerRevisions. The first has no ReplicaSets, and the second no StatefulSets or claims.
  const yaml = await kubectl(cluster, ['get', 'pods,pvc,pv,sts,ds,deploy,nodes', '-A', '-o', 'yaml']);
  const clusterInfo = await kubectl(cluster, ['cluster-info', 'dump', '-A']);
  expect(clusterInfo).toContain('==== START logs');

  await cluster.reset();
  const { stdout } = await runImport([join(createScratchDirectory({ 'dump.yaml': yaml }), 'dump.yaml')]);
  expect(stdout).toMatch(/^ReplicaSet +shop\/web-\w+ +its Deployment and its pods are in the input$/m);
  expect(stdout).toMatch(/^Pod +5$/m);
  expect(await listPods()).toEqual(expected);
  expect((await cluster.list('pvc')).map(({ status }) => status.phase)).toEqual(['Bound', 'Bound']);
  expect(await cluster.list('controllerrevisions')).toHaveLength(2);
  // The owners work: a deleted pod is replaced, and a deleted owner takes its pods with it.
  await cluster.remove('pod/db-1');
  await cluster.remove('deployment/web', { namespace: 'shop' });
  await expect.poll(() => cluster.list('pods', { namespace: 'shop' }), { timeout: 60_000 }).toEqual([]);
  await cluster.waitFor('pod/db-1', isReady);

  await cluster.reset();
  const report = JSON.parse((await runImport(['-', '-o', 'json'], { input: clusterInfo })).stdout);
  expect(await listPods()).toEqual(expected);
  expect(formatNotes(report.changed)).toContain(
    'Pod default/db-0,default/db-1: the reference to its owner is removed, since that StatefulSet is absent',
  );
});

test('keeps phases, skips what would act on its own, and reports each change', async () => {
  const [node, down] = [buildNode('a-0', 'a'), buildNode('b-0', 'b', { ready: 'Unknown' })];
  const withStatus = (pod, status) => ({ ...pod, status: { ...pod.status, ...status } });
  const ownedBy = (kind: string, name: string, apiVersion: string, uid = name) => ({
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  });
  const secretSpec = { containers: [{ name: 'app', image: 'app:1', envFrom: [{ secretRef: { name: 'absent' } }] }] };
  const pods = [
    buildPod('secret', node, { ...secretSpec, futureField: 1 }),
    buildPod('task', node, { ...spec, restartPolicy: 'Never' }, ownedBy('Job', 'absent', 'batch/v1')),
    buildPod('widget', node, spec, ownedBy('Widget', 'one', 'example.com/v1')),
    buildPod('claimant', node, { ...spec, volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] }),
    withStatus(buildPod('unready', node, spec), { conditions: [{ type: 'Ready', status: 'False' }] }),
    withStatus(buildPod('pulling', node, spec), { phase: 'Pending' }),
    withStatus(buildPod('done', node, spec), { phase: 'Succeeded' }),
  ];
  const define = (apiVersion: string, kind: string, name: string, fields = {}) => ({
    apiVersion,
    kind,
    metadata: { name },
    ...fields,
  });
  const conversion = { strategy: 'Webhook', webhook: { clientConfig: { url: 'https://127.0.0.1:1' } } };
  const objects = [
    ...pods,
    buildPod('terminating', node, spec, { deletionTimestamp: '2025-01-01T00:00:00Z' }),
    buildZonalVolume('data', 'a')[0],
    { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'one', uid: 'one' } },
    { ...crd('Widget'), spec: { ...crd('Widget').spec, conversion } },
    define('v1', 'Secret', 'redacted', { data: { password: '***' } }),
    define('v1', 'Service', 'web', { spec: { clusterIP: '172.20.0.9', ports: [{ port: 80 }] } }),
    define('policy/v1beta1', 'PodDisruptionBudget', 'old', {
      spec: { minAvailable: 1, selector: { matchLabels: { a: 'b' } } },
    }),
    define('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy'),
    define('apiregistration.k8s.io/v1', 'APIService', 'v1.example.org'),
    define('autoscaling/v2', 'HorizontalPodAutoscaler', 'web'),
    define('example.org/v1', 'Gadget', 'one'),
    { apiVersion: 'action.kwok.x-k8s.io/v1alpha1', kind: 'ResourcePatch', method: 'patch' },
    node,
    down,
  ];
  // As kwokctl writes them: one document for each object.
  const report = await cluster.importObjects(objects.map((object) => toYaml(object, { noRefs: true })).join('---\n'));

  expect(await listPods()).toEqual(describePods(pods));
  expect((await cluster.list('pods')).filter((pod) => !isReady(pod)).map(({ metadata }) => metadata.name)).toEqual([
    'pulling',
    'unready',
  ]);
  expect((await cluster.get('pod/widget')).metadata.ownerReferences[0].uid).toBe(
    (await cluster.get('widget/one')).metadata.uid,
  );
  expect((await cluster.get('pvc/data')).status.phase).toBe('Bound');
  expect((await cluster.get('pv/pv-data')).spec.nodeAffinity.required.nodeSelectorTerms).toEqual([
    { matchExpressions: [{ key: ZONE, operator: 'In', values: ['a'] }] },
  ]);
  expect(await kubectl(cluster, ['logs', 'secret'])).toEqual(expect.any(String));
  expect(report.skipped.map(({ kind }) => kind)).toEqual([
    ...['APIService', 'Gadget', 'HorizontalPodAutoscaler', 'Pod', 'ValidatingWebhookConfiguration'],
  ]);
  expect(formatNotes(report.changed)).toEqual(
    expect.arrayContaining([
      'CustomResourceDefinition widgets.example.com: its conversion webhook is removed',
      "Node node-0: the cluster's default node is deleted, since the input has nodes",
      'Node b-0: it was not Ready, so it is a failed node',
      'Pod default/secret: spec.futureField is removed, since this Kubernetes version has no such field',
      'PodDisruptionBudget default/old: converted from policy/v1beta1 to policy/v1',
      'Secret default/redacted: redacted values are empty',
      'Service default/web: it has a new cluster IP and new node ports',
    ]),
  );
  expect(report.warnings).toEqual(['The changes that kwokctl recorded (1) are not replayed.']);
  const { nodes } = await cluster.getPlacement();
  expect(nodes.map(({ name, state, requested }) => [name, state, requested.cpu])).toEqual([
    ['a-0', 'ready', 2500],
    ['b-0', 'failed', 0],
  ]);

  // Imported objects are stored as JSON, which a checkpoint must restore too.
  const checkpoint = await cluster.checkpoint();
  await cluster.remove('pod/secret');
  await cluster.restore(checkpoint);
  expect(await listPods()).toEqual(describePods(pods));
  await expect(cluster.importObjects(node)).rejects.toThrow(/Node a-0: the cluster already has it.*kubeling reset/s);
});

test('changes nothing on an error', async () => {
  const node = buildNode('a-0', 'a');
  const valid = [namespace('shop'), configMap('settings'), node, ...buildWorkload('Deployment', 'web', [node], spec)];
  const listNames = () => kubectl(cluster, ['get', 'ns,nodes,cm,svc,deploy,rs,pods,crd', '-A', '-o', 'name']);
  const expected = await listNames();
  const invalidInputs = [
    [
      buildPod('bad', node, buildPodSpec({ cpu: 'two' })),
      /Pod default\/bad: spec.containers\[\].resources.requests.cpu must be a quantity/,
    ],
    [buildPod('../bad', node, spec), /its name is invalid/],
    [buildPod('bad', node, { containers: [] }), /it has no containers/],
    [deployment('negative', -1), /spec.replicas: Invalid value: -1/],
    // Only the API can reject this one, after the first writes.
    [
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'bad' }, spec: { ports: [{ port: 0 }] } },
      /Cannot import Service default\/bad/,
    ],
  ];
  for (const [object, message] of invalidInputs) {
    const error = await cluster.importObjects([valid, crd('Widget'), object]).catch((error) => error);
    expect(error.message).toMatch(message);
    expect(error.message).toContain('Nothing was changed.');
  }
  expect(await listNames()).toBe(expected);
  expect((await cluster.components()).filter(({ status }) => status !== 'running')).toEqual([]);

  const directory = createScratchDirectory({ 'large.json': '', 'empty.yaml': '' });
  truncateSync(join(directory, 'large.json'), 257 * 1024 * 1024);
  await expect(cluster.importObjects(join(directory, 'large.json'))).rejects.toThrow(
    'larger than the limit of 256 MiB',
  );
  await expect(cluster.importObjects(join(directory, 'empty.yaml'))).rejects.toThrow(UsageError);
});
