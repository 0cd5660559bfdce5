import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { getJson } from '../support/inspect.ts';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { deployment, namespace } from '../support/objects.ts';

let assets: string;
let cluster: Cluster;

beforeAll(async () => {
  const fetchArgs = ['fetch', '--kubebuilder-assets', '--kube-version', '1.33'];
  assets = (await kubeling(fetchArgs, { env: { KUBEBUILDER_ASSETS: '/nonexistent' } })).stdout as string;
  // With an empty cache and no network, the directory is the only source of binaries.
  vi.stubEnv('KUBELING_CACHE', createScratchDirectory());
  vi.stubEnv('KUBEBUILDER_ASSETS', assets);
  cluster = await createCluster({ preset: 'envtest' });
});
afterAll(async () => {
  await cluster?.delete();
  vi.unstubAllEnvs();
});

test('runs only etcd and the apiserver, in the version of KUBEBUILDER_ASSETS', async () => {
  expect(readdirSync(assets).sort()).toEqual(['etcd', 'kube-apiserver', 'kubectl']);
  expect(cluster.kubeVersion).toMatch(/^1\.33\./);
  const artifacts = await getJson('artifacts', '--name', cluster.name);
  expect(artifacts.map(({ location }) => location)).toEqual([join(assets, 'etcd'), join(assets, 'kube-apiserver')]);
  expect(await cluster.list('nodes')).toEqual([]);
  expect(await cluster.list('serviceaccounts', { allNamespaces: true })).toEqual([]);
  expect((await cluster.get('service/kubernetes')).spec.clusterIP).toBe('10.0.0.1');
});

test('admits a pod without a service account, keeps a written status, and resets', async () => {
  const kubectl = (...args: string[]) =>
    execa(join(assets, 'kubectl'), ['--kubeconfig', cluster.kubeconfigPath, ...args]);
  await cluster.apply([namespace('suite'), deployment('web', 3)]);
  await kubectl('run', 'app', '--image=app', '--namespace=suite');
  await cluster.patch('deployment/web', { status: { replicas: 3, readyReplicas: 3 } }, { subresource: 'status' });
  await cluster.waitForIdle();
  expect((await cluster.get('deployment/web')).status).toEqual({ replicas: 3, readyReplicas: 3 });
  expect(await cluster.list('replicasets')).toEqual([]);
  await cluster.remove('namespace/suite');
  expect((await cluster.get('namespace/suite')).status.phase).toBe('Terminating');

  await cluster.reset();
  expect(await cluster.list('pods', { allNamespaces: true })).toEqual([]);
  await kubectl('create', 'namespace', 'suite');
});

test('get kubeconfig --as has only the rights of the service account', async () => {
  const getKubeconfig = (account: string) =>
    kubeling(['get', 'kubeconfig', '--name', cluster.name, '--as', account], { reject: false });
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'reader' } });
  const path = join(createScratchDirectory(), 'kubeconfig');
  writeFileSync(path, (await getKubeconfig('default/reader')).stdout as string);
  const { stderr } = await execa(join(assets, 'kubectl'), ['--kubeconfig', path, 'get', 'secrets'], { reject: false });
  expect(stderr).toContain('User "system:serviceaccount:default:reader" cannot list resource "secrets"');
  expect(await getKubeconfig('default/absent')).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining('There is no service account absent'),
  });
});

test('keeps its version when it starts without the variable', async () => {
  await cluster.stop();
  await kubeling(['start', 'cluster', '--name', cluster.name], {
    env: { KUBEBUILDER_ASSETS: '', KUBELING_CACHE: join(assets, '../../..') },
  });
  expect(await getJson('clusters')).toMatchObject([{ status: 'running', kubeVersion: cluster.kubeVersion }]);
});

test('KUBEBUILDER_ASSETS overrides neither a given version nor the default of another preset', async () => {
  const error = /(etcd [\d.]+|kube-apiserver 1\.34\.3) is not in the cache/;
  await expect(createCluster({ preset: 'envtest', kubeVersion: '1.34.3' })).rejects.toThrow(error);
  await expect(createCluster({})).rejects.toThrow(error);
});

test('rejects nodes, and a KUBEBUILDER_ASSETS without an apiserver', async () => {
  await expect(createCluster({ preset: 'envtest', nodes: 3 })).rejects.toThrow('nodes needs the simulator');
  vi.stubEnv('KUBEBUILDER_ASSETS', '/nonexistent');
  await expect(createCluster({ preset: 'envtest' })).rejects.toThrow('KUBEBUILDER_ASSETS is /nonexistent');
});
