// Flags that work under kubeadm, on the running components.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { Issuer } from '../../src/pki/issuer.ts';
import { Pki } from '../../src/pki/store.ts';
import { findFreePort } from '../../src/support/ports.ts';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';

const ENCRYPTION = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'EncryptionConfiguration',
  resources: [
    {
      resources: ['secrets', 'configmaps'],
      providers: [{ aescbc: { keys: [{ name: 'test', secret: Buffer.alloc(32).toString('base64') }] } }],
    },
  ],
};

describe('flags that conflict with the defaults', () => {
  let cluster: Cluster;
  let directory: string;
  let port: number;

  beforeAll(async () => {
    port = await findFreePort();
    const apiserverArgs = {
      'authorization-config': './files/authorization.yaml',
      'audit-policy-file': 'files/audit.yaml',
      'audit-log-path': 'logs/audit.log',
      'client-ca-file': './pki/ca.crt',
      'emulated-version': '1.33',
      'enable-aggregator-routing': true,
      'enable-priority-and-fairness': true,
      'feature-gates': 'ContextualLogging=false',
      'secure-port': port,
      'service-cluster-ip-range': '10.32.0.0/16',
    };
    directory = createScratchDirectory({
      'logs/.keep': '',
      'files/audit.yaml': {
        apiVersion: 'audit.k8s.io/v1',
        kind: 'Policy',
        rules: [{ level: 'Metadata', verbs: ['patch'] }],
      },
      'files/authorization.yaml': {
        apiVersion: 'apiserver.config.k8s.io/v1beta1',
        kind: 'AuthorizationConfiguration',
        authorizers: [{ type: 'RBAC', name: 'rbac' }],
      },
      'cluster.yaml': {
        ...runtimeConfig,
        timeout: '40s',
        components: {
          etcd: { extraArgs: { name: 'other', 'heartbeat-interval': 30 }, env: { ETCD_MAX_TXN_OPS: 3000 } },
          'kube-apiserver': { extraArgs: apiserverArgs },
          'kube-controller-manager': {
            extraArgs: {
              'allocate-node-cidrs': true,
              'leader-elect': true,
              'cluster-signing-kubelet-client-cert-file': './pki/ca.crt',
              'cluster-signing-kubelet-client-key-file': './pki/ca.key',
            },
          },
        },
      },
    });
    new Issuer(new Pki(join(directory, 'pki'), { durable: false })).ensure({
      user: { caName: 'ca', commonName: 'external-user' },
    });
    cluster = await createCluster({ config: join(directory, 'cluster.yaml') });
  });
  afterAll(() => cluster?.delete());

  test('take effect', async () => {
    expect(JSON.parse(await kubectl(cluster, ['get', '--raw', '/version'])).emulationMinor).toBe('33');
    expect(readFileSync(cluster.kubeconfigPath, 'utf8')).toContain(`:${port}"`);
    expect((await cluster.get('service/kubernetes')).spec.clusterIP).toBe('10.32.0.1');
    await cluster.waitFor('node/node-0', (node) => node.spec.podCIDR);
    const metrics = await kubectl(cluster, ['get', '--raw', '/metrics']);
    expect(metrics).toMatch(/kubernetes_feature_enabled\{name="ContextualLogging".*\} 0/);
  });

  test('with aggregator routing, kubectl top works', async () => {
    expect(await kubectl(cluster, ['top', 'nodes'])).toContain('node-0');
  });

  test("a client CA is trusted beside the cluster's", async () => {
    const [cert, key] = ['crt', 'key'].map((extension) => readFileSync(`${directory}/pki/user.${extension}`, 'utf8'));
    const api = new ApiClient({ ...readConnection(cluster.kubeconfigPath), cert, key });
    const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
    const { status } = await api.post('/apis/authentication.k8s.io/v1/selfsubjectreviews', review);
    expect(status.userInfo.username).toBe('external-user');
  });

  test('logs --audit reads audit-log-path', async () => {
    await cluster.apply(configMap('audited'));
    await vi.waitFor(async () => {
      const { stdout } = await kubeling(['logs', 'kube-apiserver', '--name', cluster.name, '--audit']);
      expect(stdout).toContain('/configmaps/audited');
    }, 10_000);
    expect(readFileSync(join(directory, 'logs/audit.log'), 'utf8')).toContain('/configmaps/audited');
  });

  test('reset works', async () => {
    await cluster.apply(configMap('temporary'));
    await cluster.reset();
    expect(await cluster.list('configmaps', { fieldSelector: 'metadata.name=temporary' })).toEqual([]);
  });
});

test('with encryption at rest, a snapshot starts another cluster with the same keys', async () => {
  const components = { 'kube-apiserver': { extraArgs: { 'encryption-provider-config': './enc.yaml' } } };
  const directory = createScratchDirectory({
    'enc.yaml': ENCRYPTION,
    'cluster.yaml': { ...runtimeConfig, components },
  });
  const [config, fromSnapshot] = [join(directory, 'cluster.yaml'), join(directory, 'saved.snapshot')];
  {
    await using source = await createCluster({ config });
    const annotations = { 'kubernetes.io/service-account.name': 'default' };
    await source.apply([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team' } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'plain' }, stringData: { password: 'cleartext' } },
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'token', annotations },
        type: 'kubernetes.io/service-account-token',
      },
    ]);
    await source.waitFor('secret/token', (secret) => secret.data?.token);
    await kubeling(['snapshot', 'save', '--name', source.name, fromSnapshot]);
  }
  await using cluster = await createCluster({ config, fromSnapshot });
  const { stdout } = await kubeling([
    'etcdctl',
    '--name',
    cluster.name,
    '--',
    'get',
    '/registry/secrets/default/plain',
  ]);
  expect(stdout).toContain('k8s:enc:aescbc');
  expect(atob((await cluster.get('secret/plain')).data.password)).toBe('cleartext');
  const { data } = await cluster.get('secret/token');
  const rootCa = await cluster.get('configmap/kube-root-ca.crt', { namespace: 'team' });
  expect(rootCa.data['ca.crt']).toBe(atob(data['ca.crt']));
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview', spec: { token: atob(data.token) } };
  const output = await kubectl(cluster, ['create', '--filename=-', '--output=json'], { input: JSON.stringify(review) });
  expect(JSON.parse(output).status.authenticated).toBe(true);
  await cluster.reset();
});
