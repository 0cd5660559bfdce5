import { readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { buildTenantObjects } from '../../scripts/sandbox/host-tenant.ts';
import { applyObjects } from '../../src/kube/apply.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { KubernetesRuntime } from '../../src/runtime/kubernetes/runtime.ts';
import { createScratchDirectory, kubectl, projectRoot } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';
import { admin, bare, buildSettings, findObjectsNamed, getCorePath, getNames, pollUntil } from './host.ts';

const namespace = 'ephemeral';
/** In the sandbox's own network, where kube-proxy routes it. */
const BALANCER = '10.89.0.1';
const listConfigMaps = async () => (await admin.get(getCorePath('configmaps', namespace))).items;

const buildRootConfigMap = (name: string, id: string, ephemeral: boolean, expires: string) =>
  configMap(name, { expires }, { labels: { 'kubeling/cluster-id': id, 'kubeling/throwaway': String(ephemeral) } });

/** The test host has no load balancer controller, so this does its one job. */
async function assignAddress() {
  const find = async () =>
    (await admin.get(getCorePath('services', namespace))).items.find(({ spec }) => spec.type === 'LoadBalancer');
  const { metadata } = await vi.waitUntil(find, pollUntil);
  const status = { loadBalancer: { ingress: [{ ip: BALANCER }] } };
  await admin.patch(getCorePath(`services/${metadata.name}/status`, namespace), 'merge', { status });
}

let cluster: Cluster;
beforeAll(async () => {
  const [past, future] = ['2020-01-01T00:00:00Z', '2999-01-01T00:00:00Z'];
  const earlier = [
    buildRootConfigMap('kubeling-aaaaaaaaaaaa', 'aaaaaaaaaaaa', true, past),
    buildRootConfigMap('kubeling-bbbbbbbbbbbb', 'bbbbbbbbbbbb', true, future),
    buildRootConfigMap('kubeling-cccccccccccc', 'cccccccccccc', false, past),
    buildRootConfigMap('copy', 'aaaaaaaaaaaa', true, past),
  ];
  await applyObjects(admin, [...buildTenantObjects(namespace), ...earlier], { namespace });
  const config = buildSettings({ ...bare, host: { namespace, access: 'load-balancer' } });
  [cluster] = await Promise.all([createCluster(config), assignAddress()]);
});
afterAll(() => cluster?.delete());

test('create sweeps the ephemeral cluster that expired, and nothing else', async () => {
  const names = (await listConfigMaps()).map(({ metadata }) => metadata.name);
  expect(names).not.toContain('kubeling-aaaaaaaaaaaa');
  expect(names).toEqual(expect.arrayContaining(['kubeling-bbbbbbbbbbbb', 'kubeling-cccccccccccc', 'copy']));
});

test("the apiserver is reached, with TLS verified, at the load balancer's address", async () => {
  expect(readConnection(cluster.kubeconfigPath).server).toBe(`https://${BALANCER}:6443`);
  expect(await kubectl(cluster, ['get', '--raw', '/readyz'])).toBe('ok');
});

test('a webhook in this process is rejected with the reason', async () => {
  const webhook = cluster.webhook({ resources: ['configmaps'], validate: () => {} });
  await expect(webhook).rejects.toThrow(/cannot call a server on this machine/);
});

test('reset reports the exit of a component that the host has already restarted', async () => {
  const query = { labelSelector: 'kubeling/component=kube-apiserver' };
  const getPod = async () => (await admin.get(getCorePath('pods', namespace), { query })).items[0];
  const { metadata } = await getPod();
  const isInPod = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`HOSTNAME=${metadata.name}\0`);
    } catch {
      return false;
    }
  };
  for (const pid of readdirSync('/proc').filter(isInPod)) process.kill(Number(pid), 'SIGKILL');
  const getContainerStatus = async () => (await getPod()).status.containerStatuses[0];
  await expect.poll(getContainerStatus, pollUntil).toMatchObject({ restartCount: 1, state: { running: {} } });
  await expect(cluster.reset()).rejects.toMatchObject({ component: 'kube-apiserver', exitCode: 137 });
  await cluster.reset();
});

test('an ephemeral cluster has an expiry, which moves on while it is in use', async () => {
  const id = 'dddddddddddd';
  const getExpiry = async () =>
    Date.parse((await admin.get(getCorePath(`configmaps/kubeling-${id}`, namespace))).data.expires);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { host } = buildSettings({ host: { namespace } });
  const runtime = new KubernetesRuntime({
    name: 'renewed',
    id,
    directory: createScratchDirectory(),
    ephemeral: true,
    host,
  });
  await runtime.placeComponents([], { signal: new AbortController().signal });
  const first = await getExpiry();
  expect(first).toBeGreaterThan(Date.now() + 50 * 60_000);
  vi.advanceTimersByTime(5 * 60_000);
  vi.useRealTimers();
  await expect.poll(getExpiry, pollUntil).toBeGreaterThan(first);
  await runtime.remove();
  runtime.close();
});

test('a process with tunnels open exits by itself, and its cluster then leaves the host', async () => {
  await applyObjects(admin, buildTenantObjects('owner'));
  const script = `
    import { createCluster } from 'kubeling';
    const cluster = await createCluster(${JSON.stringify(buildSettings({ ...bare, host: { namespace: 'owner' } }))});
    console.log((await cluster.metrics('etcd')).sum('etcd_server_has_leader'));`;
  const { stdout } = await execa(process.execPath, ['--input-type=module', '-e', script], { cwd: projectRoot });
  expect(stdout).toBe('1');
  const listRemainingObjects = async () => getNames(await findObjectsNamed('kubeling-', 'owner'));
  await expect.poll(listRemainingObjects, { ...pollUntil, interval: 1000 }).toEqual([]);
});
