import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, openCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { isPortInUse } from '../../src/support/ports.ts';
import { getStateDirectory, getStatus } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig, writeConfigFile } from '../support/kubeling.ts';
import { configMap, deployment } from '../support/objects.ts';
import {
  admin,
  bare,
  buildSettings,
  create,
  findObjectsNamed,
  getCorePath,
  getNames,
  getRootObject,
  listHostPods,
  pollUntil,
} from './host.ts';

const NODE_ADDRESS = '10.88.0.1';
const schedulerConfig = (percentageOfNodesToScore: number) => ({
  apiVersion: 'kubescheduler.config.k8s.io/v1',
  kind: 'KubeSchedulerConfiguration',
  percentageOfNodesToScore,
});
const schedulerFile = join(createScratchDirectory({ 'scheduler.yaml': schedulerConfig(50) }), 'scheduler.yaml');
const oneConfig = {
  components: { 'kube-controller-manager': { replicas: 2 }, 'kube-scheduler': { config: schedulerFile } },
};

// The second cluster's host is one context among several, and its user signs in through a plugin.
const tenant = JSON.parse(readFileSync(runtimeConfig.host.kubeconfig, 'utf8'));
const credential = { kind: 'ExecCredential', status: { token: tenant.users[0].user.token } };
const plugin = { command: process.execPath, args: ['-p', JSON.stringify(JSON.stringify(credential))] };
const twoHost = {
  ...tenant,
  'current-context': 'elsewhere',
  users: [{ name: 'tenant', user: { exec: plugin } }],
  contexts: [...tenant.contexts, { name: 'elsewhere', context: { cluster: 'none', user: 'none' } }],
};
const twoHostFile = join(createScratchDirectory({ kubeconfig: twoHost }), 'kubeconfig');

let one: Cluster;
const two = { name: 'two' };
const getServerUrl = async (cluster) =>
  new URL(await kubectl(cluster, ['config', 'view', '--minify', '-o', 'jsonpath={..server}']));
const listPodUids = async (cluster: string, component?: string) =>
  (await listHostPods(cluster, component)).map(({ metadata }) => metadata.uid).sort();

async function deletePod({ metadata }) {
  await admin.delete(getCorePath(`pods/${metadata.name}`), { gracePeriodSeconds: 1 });
  await expect.poll(() => listPodUids('one'), pollUntil).not.toContain(metadata.uid);
}

beforeAll(async () => {
  const host = { kubeconfig: twoHostFile, context: 'host', access: 'node-port', address: NODE_ADDRESS };
  await Promise.all([create('one', oneConfig), create('two', { ...bare, host })]);
  one = await openCluster('one');
});
afterAll(() => one?.[Symbol.asyncDispose]());

test('two clusters share a namespace and nothing else', async () => {
  await one.apply(configMap('mine', { a: '1' }));
  expect(await kubectl(one, ['get', 'configmaps', '-o', 'name'])).toContain('mine');
  expect(await kubectl(two, ['get', 'configmaps', '-o', 'name'])).not.toContain('mine');
});

test('the default access exposes nothing, and a node port only the apiserver', async () => {
  const exposed = async (cluster: string) =>
    (await findObjectsNamed((await getRootObject(cluster)).metadata.name))
      .filter(({ kind, spec }) => kind === 'Service' && spec.type !== 'ClusterIP')
      .flatMap(({ spec }) => spec.ports.map(({ nodePort }) => `${NODE_ADDRESS}:${nodePort}`));
  expect(await exposed('one')).toEqual([]);
  expect((await getServerUrl(one)).hostname).toBe('127.0.0.1');
  expect(await exposed('two')).toEqual([(await getServerUrl(two)).host]);
});

test("with the leading controller-manager's pod deleted, a Deployment is still reconciled", async () => {
  const lease = [
    'get',
    'lease',
    '-n',
    'kube-system',
    'kube-controller-manager',
    '-o',
    'jsonpath={.spec.holderIdentity}',
  ];
  const leader = await kubectl(one, lease);
  const pods = await listHostPods('one', 'kube-controller-manager');
  expect(pods).toHaveLength(2);
  await deletePod(pods.find(({ metadata }) => leader.startsWith(`${metadata.name}_`)));
  await one.apply(deployment('web', 2));
  await one.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 2, { timeout: pollUntil.timeout });
  expect(await kubectl(one, lease)).not.toBe(leader);
});

test('apply replaces only the pod whose file changed', async () => {
  const [before, [scheduler]] = await Promise.all([listPodUids('one'), listPodUids('one', 'kube-scheduler')]);
  writeFileSync(schedulerFile, JSON.stringify(schedulerConfig(77)));
  await kubeling(['apply', 'cluster', '--name', 'one', '--config', writeConfigFile(buildSettings(oneConfig))]);
  const after = await listPodUids('one');
  expect(before.filter((uid) => !after.includes(uid))).toEqual([scheduler]);
  expect(after).toHaveLength(before.length);
});

test('after a reboot the forward comes back on its port, and no pod is touched', async () => {
  const [pods, server] = await Promise.all([listPodUids('one'), getServerUrl(one)]);
  const record = join(getStateDirectory('one'), 'forwarders/kube-apiserver.json');
  process.kill(JSON.parse(readFileSync(record, 'utf8')).pid, 'SIGKILL');
  expect(await getStatus('one')).toBe('degraded');
  await kubeling(['start', 'cluster', '--name', 'one']);
  expect((await getServerUrl(one)).href).toBe(server.href);
  expect(await kubectl(one, ['get', '--raw', '/readyz'])).toBe('ok');
  expect(await listPodUids('one')).toEqual(pods);
});

test("deleting etcd's pod loses no object, and the forward finds the apiserver's next pod", async () => {
  await one.apply(configMap('kept', { a: '1' }));
  const pods = [...(await listHostPods('one', 'etcd')), ...(await listHostPods('one', 'kube-apiserver'))];
  await Promise.all(pods.map(deletePod));
  const read = ['get', 'configmap', 'kept', '-o', 'jsonpath={.data.a}', '--request-timeout=5s'];
  await expect.poll(() => kubectl(one, read, { reject: false }), pollUntil).toBe('1');
});

test('a context that was pointed at another cluster is not taken for the host', async () => {
  const { server, ca, cert, key } = readConnection(one.kubeconfigPath);
  const clusters = [{ name: tenant.clusters[0].name, cluster: { server, 'certificate-authority-data': btoa(ca) } }];
  const users = [{ name: 'tenant', user: { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) } }];
  writeFileSync(twoHostFile, JSON.stringify({ ...twoHost, clusters, users }));
  const { stderr } = await kubeling(['stop', 'cluster', '--name', 'two'], { reject: false });
  writeFileSync(twoHostFile, JSON.stringify(twoHost));
  expect(stderr).toContain(`now leads to ${server}`);
});

test('deleting the root object removes the cluster', async () => {
  const { name } = (await getRootObject('two')).metadata;
  await admin.delete(getCorePath(`configmaps/${name}`));
  await expect.poll(async () => getNames(await findObjectsNamed(name)), { ...pollUntil, interval: 1000 }).toEqual([]);
  expect((await kubeling(['start', 'cluster', '--name', 'two'], { reject: false })).stderr).toContain('no longer on');
  await kubeling(['delete', 'cluster', '--name', 'two']);
});

test('delete removes all objects of the cluster, and keeps an external object that has its labels', async () => {
  const [{ metadata }, { port }] = await Promise.all([getRootObject('one'), getServerUrl(one)]);
  const kinds = (await findObjectsNamed(metadata.name)).map(({ kind }) => kind);
  expect(kinds).toEqual(expect.arrayContaining(['StatefulSet', 'Deployment', 'PersistentVolumeClaim', 'Secret']));
  const externalObject = await admin.post(
    getCorePath('configmaps'),
    configMap('external', {}, { labels: metadata.labels }),
  );
  await kubeling(['delete', 'cluster', '--name', 'one']);
  expect(getNames(await findObjectsNamed(metadata.name))).toEqual([]);
  expect(await admin.get(getCorePath('configmaps/external'))).toEqual(externalObject);
  expect(await isPortInUse(Number(port))).toBe(false);
  await admin.delete(getCorePath('configmaps/external'));
});
