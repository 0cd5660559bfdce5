// The tests share one cluster, and run in order.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster, listClusters } from 'kubeling';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { getStateDirectory } from '../support/inspect.ts';
import {
  createScratchDirectory,
  createUniqueName,
  kubectl,
  kubeling,
  runtimeConfig,
  writeConfigFile,
} from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';
import { docker, inspectContainers, listOwnedResources, NODE_IMAGE, NOTHING } from './support/engine.ts';

const name = createUniqueName();
const image = `localhost/${name}:dev`;
const shared = createScratchDirectory({ 'in/file.txt': 'from the host', 'out/.keep': '' });
const cli = (...args: string[]) => kubeling([...args, '--name', name]);

let cluster: Cluster;
let containers: Awaited<ReturnType<typeof inspectContainers>>;

const evaluateInSimulator = (script: string) => docker('exec', containers.simulator.Id, 'node', '-p', script);
const getFilesDirectory = (component: string): string =>
  containers[component].Mounts.find(({ Destination }) => Destination === '/etc/kubernetes').Source;

beforeAll(async () => {
  vi.stubEnv('HTTPS_PROXY', 'http://127.0.0.1:9');
  const mounts = [
    { hostPath: join(shared, 'in/file.txt'), mountPath: '/etc/kubernetes/file.txt', readOnly: true },
    { hostPath: join(shared, 'in'), mountPath: '/etc/kubernetes/extra/in', readOnly: true },
    { hostPath: join(shared, 'out'), mountPath: '/out' },
  ];
  cluster = await createCluster({ ...runtimeConfig, name, components: { simulator: { mounts } } });
  containers = await inspectContainers(name);
});

afterAll(() => docker('rmi', '--force', image).catch(() => {}));

test('each component is a confined container on the one network, published on loopback alone', async () => {
  expect(Object.keys(containers)).toHaveLength(5);
  expect((await listOwnedResources(name)).networks).toHaveLength(1);
  for (const { HostConfig, NetworkSettings, Config } of Object.values(containers)) {
    expect(HostConfig.Privileged).toBe(false);
    expect(Object.keys(NetworkSettings.Networks)).toEqual([expect.stringContaining(name)]);
    const bindings = Object.values(NetworkSettings.Ports).flatMap((each) => each ?? []);
    expect(new Set(bindings.map(({ HostIp }) => HostIp))).toEqual(new Set(['127.0.0.1']));
    expect(Config.Env.filter((variable) => /proxy=./i.test(variable))).toEqual([]);
  }
  expect(containers['kube-scheduler'].Args).toContain('--secure-port=10259');
  expect(containers['kube-scheduler'].Args).toContain('--config=/etc/kubernetes/scheduler.yaml');
});

test('a container sees only its own key, which on this machine only the user can read', () => {
  const pki = join(getFilesDirectory('kube-scheduler'), 'pki');
  expect(readdirSync(pki).filter((file) => file.endsWith('.key'))).toEqual(['kube-scheduler.key']);
  expect(statSync(join(pki, 'kube-scheduler.key')).mode & 0o777).toBe(0o600);
  expect(containers['kube-scheduler'].Mounts).toMatchObject([{ Destination: '/etc/kubernetes', RW: false }]);
});

test("the user's mounts work, also inside the read-only directory", async () => {
  const read = (path: string) => evaluateInSimulator(`fs.readFileSync('/etc/kubernetes/${path}', 'utf8')`);
  expect(await read('file.txt')).toBe('from the host');
  expect(await read('extra/in/file.txt')).toBe('from the host');
  await expect(evaluateInSimulator("fs.writeFileSync('/etc/kubernetes/extra/in/new', '')")).rejects.toThrow('EROFS');
  await evaluateInSimulator("fs.writeFileSync('/out/file.txt', 'from the container')");
  expect(readFileSync(join(shared, 'out/file.txt'), 'utf8')).toBe('from the container');
});

test('a log keeps its tail, and stays within its size limit', async () => {
  await evaluateInSimulator(
    "fs.appendFileSync('/proc/1/fd/1', ('x'.repeat(9999) + '\\n').repeat(2500) + 'the end\\n')",
  );
  const log = async () => (await cli('logs', 'simulator')).stdout;
  await expect.poll(async () => (await log()).includes('the end'), { timeout: 60_000 }).toBe(true);
  expect((await log()).length).toBeLessThan(21e6);
});

test('a container that exits makes the cluster degraded, and start runs the same one again', async () => {
  const { Id } = containers['kube-controller-manager'];
  await docker('kill', Id);
  expect(await listClusters()).toMatchObject([{ status: 'degraded', down: ['kube-controller-manager'] }]);
  expect((await cli('logs', 'kube-controller-manager')).stdout).toContain('Serving securely');
  await cli('start', 'cluster');
  expect((await inspectContainers(name))['kube-controller-manager']).toMatchObject({ Id, State: { Running: true } });
});

test('a component whose port was taken while it was stopped gets another', async () => {
  const getHostPort = (container) => container.HostConfig.PortBindings['10259/tcp'][0].HostPort;
  const taken = getHostPort(containers['kube-scheduler']);
  await cli('stop', 'component', 'kube-scheduler');
  const publish = `--publish=127.0.0.1:${taken}:80`;
  const externalContainer = await docker(
    'run',
    '--detach',
    publish,
    NODE_IMAGE,
    'node',
    '-e',
    'setInterval(() => {}, 1e6)',
  );
  try {
    await cli('start', 'cluster');
  } finally {
    await docker('rm', '--force', externalContainer);
  }
  expect(getHostPort((await inspectContainers(name))['kube-scheduler'])).not.toBe(taken);
});

test('apply runs an image that was rebuilt under the same tag', async () => {
  const apply = async () => {
    await cli('apply', 'cluster', '--config', writeConfigFile({ components: { simulator: { image } } }));
    return (await inspectContainers(name)).simulator.Image;
  };
  await docker('tag', NODE_IMAGE, image);
  const before = await apply();
  const files = execa('docker', ['export', containers.simulator.Name.slice(1)], { buffer: false });
  await files.pipe('docker', ['import', '-', image]);
  const rebuilt = await docker('image', 'inspect', '--format', '{{.Id}}', image);
  expect(rebuilt).not.toBe(before);
  expect(await apply()).toBe(rebuilt);
});

test('a stopped cluster whose containers and network were pruned starts with its data', async () => {
  await cluster.apply(configMap('kept'));
  await cli('stop', 'cluster');
  const owned = await listOwnedResources(name);
  // The others stay, with the id of a network that is gone.
  await docker('rm', containers.etcd.Id);
  await docker('network', 'rm', ...owned.networks);
  await cli('start', 'cluster');
  expect(await kubectl(cluster, ['get', 'configmap/kept', '-o', 'name'])).toBe('configmap/kept');
});

test('delete leaves no network or volume, even with a damaged record and no container to identify them by', async () => {
  await docker('rm', '--force', ...(await listOwnedResources(name)).containers);
  writeFileSync(join(getStateDirectory(name), 'cluster.json'), 'garbage');
  await cli('delete', 'cluster');
  expect(await listOwnedResources(name)).toEqual(NOTHING);
});

test.each([
  ['no image', { mine: { binary: process.execPath } }, /cannot run mine: it has no image/],
  ['a binary', { etcd: { binary: process.execPath } }, /cannot run etcd: it was given a binary/],
  ['replicas', { 'kube-scheduler': { replicas: 2 } }, /cannot run kube-scheduler: it has several replicas/],
  ['a mount over its files', { etcd: { mounts: [{ hostPath: shared, mountPath: '/etc/kubernetes/' }] } }, /neither/],
])('a component with %s is rejected with the reason', async (_, components, message) => {
  const refusal = { name: 'UsageError', message: expect.stringMatching(message) };
  await expect(createCluster({ ...runtimeConfig, name, components })).rejects.toMatchObject(refusal);
});
