import { readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { expect, onTestFinished, test, vi } from 'vitest';
import { diffObjects, readClusterState, service, widget } from '../support/cluster-state.ts';
import { createScratchDirectory } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace } from '../support/objects.ts';

const writeManifests = (...items: object[]) => [
  createScratchDirectory({ 'all.json': { apiVersion: 'v1', kind: 'List', items } }),
];
const listNames = async (cluster: Cluster, kind: string) =>
  (await cluster.list(kind)).map(({ metadata }) => metadata.name);
const nodePort = (name: string, port: number) =>
  service(name, { type: 'NodePort', ports: [{ port: 80, nodePort: port }] });

async function runDeployment(cluster: Cluster, timeout = '30s') {
  await cluster.apply(deployment('next'));
  await cluster.waitFor('deployment/next', ({ status }) => status?.readyReplicas === 1, { timeout });
}

test("after an upgrade with new nodes and manifests, reset returns to those, without the user's objects", async () => {
  const manifests = writeManifests(configMap('settings', { a: '1' }), deployment('web', 1));
  await using cluster = await createCluster({ name: 'applied', kubeVersion: '1.33', nodes: 1, manifests });
  await cluster.apply([configMap('mine'), configMap('adopted'), nodePort('mine', 30001), deployment('mine', 2)]);
  await cluster.patch('configmap/settings', { data: { edited: 'yes' } });
  await cluster.scaleNodes(2);

  const applied = [
    configMap('settings', { a: '2' }),
    configMap('adopted'),
    deployment('web', 2),
    nodePort('web', 30002),
    namespace('new'),
  ];
  await cluster.reconfigure({ kubeVersion: '1.34.3', nodes: 3, manifests: writeManifests(...applied) });
  expect(await listNames(cluster, 'deployments')).toEqual(['mine', 'web']);
  expect((await cluster.get('configmap/settings')).data).toEqual({ a: '2', edited: 'yes' });
  await cluster.reset();

  expect(await listNames(cluster, 'nodes')).toEqual(['node-0', 'node-1', 'node-2']);
  expect(await listNames(cluster, 'configmaps')).toEqual(['adopted', 'kube-root-ca.crt', 'settings']);
  expect((await cluster.get('configmap/settings')).data).toEqual({ a: '2' });
  expect((await listNames(cluster, 'pods')).map((name) => name.split('-')[0])).toEqual(['web', 'web']);
  await cluster.get('serviceaccount/default', { namespace: 'new' });
  const state = await readClusterState(cluster);
  await cluster.apply(nodePort('other', 30001));
  await expect(cluster.apply(nodePort('clash', 30002))).rejects.toThrow('already allocated');
  await runDeployment(cluster);
  await cluster.reset();
  expect(diffObjects(await readClusterState(cluster), state)).toEqual([]);
});

test.each([
  ['leader election and an account for each controller', { preset: 'production' }],
  ['token Secrets and address bitmaps', { kubeVersion: '1.18' }],
] as const)(
  'with %s, pods run at once after a reset and after a restore from another cluster',
  async (_what, config) => {
    const [source, target] = await Promise.all([createCluster(config), createCluster(config)]);
    onTestFinished(async () => void (await Promise.all([source.delete(), target.delete()])));
    const file = join(createScratchDirectory(), 'a.snapshot');
    const fixed = (name: string) =>
      service(name, { type: 'NodePort', clusterIP: '10.96.0.9', ports: [{ port: 80, nodePort: 30009 }] });
    const created = await readClusterState(source);
    await source.apply([namespace('shop'), crd('Widget'), widget('w'), fixed('first')]);
    await source.saveSnapshot(file);
    await source.reset();
    expect(diffObjects(await readClusterState(source), created)).toEqual([]);
    await source.apply(fixed('second'));
    // A lease that had to expire first would take 15 s.
    await runDeployment(source, '12s');

    await target.restoreSnapshot(file);
    await target.get('widget/w');
    await expect(target.apply(fixed('second'))).rejects.toThrow('already allocated');
    await runDeployment(target, '12s');
  },
);

test('a controller that still creates pods for the last test does not change the restored state', async () => {
  await using cluster = await createCluster({ components: { 'kube-controller-manager': { qps: 20, burst: 30 } } });
  const created = await readClusterState(cluster);
  await cluster.apply(deployment('big', 500));
  await expect.poll(async () => (await cluster.list('pods')).length, { timeout: 60_000 }).toBeGreaterThan(0);
  await cluster.reset();
  await runDeployment(cluster);
  expect((await listNames(cluster, 'pods')).map((name) => name.split('-')[0])).toEqual(['next']);
  await cluster.reset();
  expect(diffObjects(await readClusterState(cluster), created)).toEqual([]);
});

test('a seed is cached, replaced when damaged, and shares no namespace between clusters', async () => {
  const cache = createScratchDirectory();
  symlinkSync(join(process.env.KUBELING_CACHE, 'v1'), join(cache, 'v1'));
  vi.stubEnv('KUBELING_CACHE', cache);
  onTestFinished(() => void vi.unstubAllEnvs());
  const seeds = join(cache, 'seeds');
  const off = { enabled: false };
  const getUidsOfNewCluster = async () => {
    const components = { 'kube-controller-manager': off, 'kube-scheduler': off, simulator: off };
    await using cluster = await createCluster({ name: 'seeded', components });
    const objects = await Promise.all([cluster.get('clusterrole/view'), cluster.get('namespace/kube-system')]);
    return objects.map(({ metadata }) => metadata.uid);
  };

  await getUidsOfNewCluster();
  const [seed] = readdirSync(seeds);
  writeFileSync(join(seeds, seed), 'kubeling-snapshot 1 damaged\n');
  const [role, system] = await getUidsOfNewCluster();
  const [seededRole, seededSystem] = await getUidsOfNewCluster();
  expect(seededRole).toBe(role);
  expect(seededSystem).not.toBe(system);

  // A file at the path of the directory makes it unwritable for root too.
  rmSync(seeds, { recursive: true });
  writeFileSync(seeds, '');
  expect(await getUidsOfNewCluster()).not.toContain(role);
});
