// What every runtime must do, seen as a user sees it. The tests share one cluster, and run in order.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { type Cluster, createCluster, listClusters } from 'kubeling';
import { beforeAll, expect, test } from 'vitest';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig, writeConfigFile } from '../support/kubeling.ts';
import { configMap, deployment, pod } from '../support/objects.ts';

const name = 'contract';
const BUILT_IN_COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'simulator'];
const POLL_OPTIONS = { timeout: 60_000, interval: 200 };

// It counts its starts in its data directory, and reports its inputs.
const COUNTER = `
  const fs = require('node:fs');
  const { KUBELING_DATA, KUBELING_FILES, KUBELING_HOST, KUBELING_PORT, GREETING } = process.env;
  fs.appendFileSync(KUBELING_DATA + '/starts', '.');
  console.log('to stdout: ' + GREETING);
  console.error('to stderr: ' + fs.readFileSync(KUBELING_FILES + '/note.txt'));
  require('node:http').createServer((request, response) => {
    if (request.url === '/metrics') console.log('scraped');
    response.end('starts ' + fs.statSync(KUBELING_DATA + '/starts').size + '\\n');
  }).listen(KUBELING_PORT, KUBELING_HOST);
  process.on('SIGTERM', () => process.exit());`;

const note = join(createScratchDirectory({ 'note.txt': 'größe' }), 'note.txt');
const counter = {
  ...(runtimeConfig.runtime === 'binary'
    ? { binary: process.execPath }
    : { image: 'docker.io/library/node:26-slim', command: 'node' }),
  args: ['-e', COUNTER],
  env: { GREETING: 'a "b" $c' },
  files: { 'note.txt': note },
  probe: '/',
  metrics: '/metrics',
};

const writeConfig = (components: object) =>
  writeConfigFile({ components: { ...runtimeConfig.components, ...components } });
const cli = async (...args: string[]) => (await kubeling([...args, '--name', name])).stdout as string;
const getSummary = async () => (await listClusters()).find((each) => each.name === name);
const server = () => new URL(/https:\/\/[^\s"]+/.exec(readFileSync(cluster.kubeconfigPath, 'utf8'))[0]);
const countStarts = async () => Number(/^starts (\d+)/m.exec(await cli('metrics', 'counter', '-o', 'prometheus'))[1]);

async function listComponentsByStatus(status: string): Promise<string[]> {
  const components: { name: string; status: string }[] = JSON.parse(await cli('get', 'components', '-o', 'json'));
  return components.flatMap((each) => (each.status === status ? each.name : [])).sort();
}

async function runPod(podName: string): Promise<void> {
  await cluster.apply(pod(podName));
  await cluster.waitFor(`pod/${podName}`, ({ status }) => status?.phase === 'Running');
}

let cluster: Cluster;

beforeAll(async () => {
  cluster = await createCluster({ name, config: writeConfig({ counter }) });
});

test('a new cluster and all its components are running', async () => {
  expect(await getSummary()).toEqual({
    name,
    runtime: runtimeConfig.runtime,
    kubeVersion: '1.34.3',
    status: 'running',
  });
  expect(await listComponentsByStatus('running')).toEqual(['counter', ...BUILT_IN_COMPONENTS]);
});

test('a Deployment becomes ready, and kubectl reads the log of its pod', async () => {
  await cluster.apply(deployment('web', 2));
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 2);
  expect(await kubectl(cluster, ['logs', 'deployment/web'])).toContain('app');
});

test.each([
  ['etcd', 'etcd_server_has_leader'],
  ['kube-apiserver', 'apiserver_request_total'],
  ['kube-controller-manager', 'workqueue_adds_total'],
  ['kube-scheduler', 'scheduler_schedule_attempts_total'],
])('the metrics of %s can be read', async (component, family) => {
  expect((await cluster.metrics(component)).sum(family)).toBeGreaterThan(0);
});

test('a component gets its variables and files, and its log has both of its streams', async () => {
  expect((await cli('logs', 'counter')).split('\n').sort()).toEqual(['to stderr: größe', 'to stdout: a "b" $c']);
});

test('a followed log begins with its tail, and then gets new lines', async () => {
  const follower = kubeling(['logs', 'counter', '--name', name, '--follow', '--tail', '1'], { reject: false });
  try {
    const lines = follower.iterable()[Symbol.asyncIterator]();
    expect((await lines.next()).value).toMatch(/^to std/);
    await cluster.metrics('counter');
    expect((await lines.next()).value).toBe('scraped');
  } finally {
    follower.kill();
    await follower;
  }
});

test('a stopped component makes the cluster degraded, until it is started again', async () => {
  await cli('stop', 'component', 'kube-scheduler');
  expect(await getSummary()).toMatchObject({ status: 'degraded', down: ['kube-scheduler'] });
  await cli('start', 'component', 'kube-scheduler');
  await runPod('after-repair');
  expect(await countStarts()).toBe(1);
});

test('stop and start keep the objects, the data and the address', async () => {
  await cluster.apply(configMap('kept', { key: 'value' }));
  const before = server().host;
  await cli('stop', 'cluster');
  expect(await getSummary()).toMatchObject({ status: 'stopped' });
  expect(await listComponentsByStatus('running')).toEqual([]);
  await cli('start', 'cluster');
  expect(server().host).toBe(before);
  expect(await kubectl(cluster, ['get', 'configmap/kept', '-o', 'jsonpath={.data.key}'])).toBe('value');
  expect(await countStarts()).toBe(2);
  await runPod('after-start');
});

test('a component that is removed loses its data, and the others carry on', async () => {
  await cli('apply', 'cluster', '--config', writeConfig({}));
  expect(await listComponentsByStatus('running')).toEqual(BUILT_IN_COMPONENTS);
  await cli('apply', 'cluster', '--config', writeConfig({ counter }));
  expect(await countStarts()).toBe(1);
});

test('reset removes what was created, and leaves a cluster that works', async () => {
  await cluster.reset();
  expect(await kubectl(cluster, ['get', 'deployments,pods', '-o', 'name'])).toBe('');
  await runPod('after-reset');
});

test('delete removes the cluster, and can be repeated', async () => {
  const { hostname, port } = server();
  const isResponding = () => {
    const socket = connect(Number(port), hostname);
    return once(socket, 'connect')
      .then(
        () => true,
        () => false,
      )
      .finally(() => socket.destroy());
  };
  expect(await isResponding()).toBe(true);
  await cluster.delete();
  await cli('delete', 'cluster');
  expect(await listClusters()).toEqual([]);
  await expect.poll(isResponding, POLL_OPTIONS).toBe(false);
});

test('a component that rejects a flag fails the create with its own error message, and leaves no resources', async () => {
  const config = writeConfig({ 'kube-apiserver': { extraArgs: { profilng: 'false' } } });
  await expect(createCluster({ name, config })).rejects.toThrow(
    /kube-apiserver exited with code 1.*unknown flag: --profilng.*Nothing was left behind/s,
  );
  expect(await listClusters()).toEqual([]);
});
