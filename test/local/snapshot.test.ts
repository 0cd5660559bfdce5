import { X509Certificate } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { diffObjects, readClusterState, service, widget } from '../support/cluster-state.ts';
import { createScratchDirectory, kubectl, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { crd, deployment, namespace } from '../support/objects.ts';

const AUTHENTICATION = 'configmaps/kube-system/extension-apiserver-authentication';
const CLUSTER_SPECIFIC =
  /^(namespaces\/\/kube-system|endpoint[^/]+\/default\/kubernetes|clustertrustbundles\..*:kube-apiserver-serving:\w+)$/;
const decodeBase64 = (text: string) => Buffer.from(text, 'base64').toString();

test('a snapshot outlives its cluster, and a new one takes its objects but not its identity', async () => {
  const file = join(createScratchDirectory(), 'shop é.snapshot');
  const inShop = { namespace: 'shop' };
  const tokenSecret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'token', ...inShop, annotations: { 'kubernetes.io/service-account.name': 'default' } },
    type: 'kubernetes.io/service-account-token',
  };
  const source = await createCluster({ ...runtimeConfig, name: 'source', nodes: 2 });
  await source.apply([
    namespace('shop'),
    crd('Widget'),
    widget('w', inShop),
    deployment('web', 3, inShop),
    service('web', {}, inShop),
  ]);
  await source.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 3, inShop);
  await source.apply(tokenSecret);
  await source.waitFor(tokenSecret, ({ data }) => data?.token);
  await kubeling(['snapshot', 'save', file, '--name', 'source']);
  const saved = await readClusterState(source);
  await source.delete();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(file, 'latin1')).toMatch(/^kubeling-snapshot 1 sha256:[0-9a-f]{64}\n/);

  await using target = await createCluster({ ...runtimeConfig, fromSnapshot: file });
  const restored = await readClusterState(target);
  const listIdentities = (state: Record<string, object>) =>
    Object.entries(state as Record<string, { metadata: { uid: string; ownerReferences: unknown } }>)
      .filter(([key]) => key !== AUTHENTICATION && !CLUSTER_SPECIFIC.test(key))
      .map(([key, { metadata }]) => JSON.stringify([key, metadata.uid, metadata.ownerReferences]))
      .sort();
  expect(listIdentities(restored)).toEqual(listIdentities(saved));
  expect(restored['namespaces//kube-system']).not.toEqual(saved['namespaces//kube-system']);

  const { server, ca } = readConnection(target.kubeconfigPath);
  const trusted = (await target.get('configmap/extension-apiserver-authentication', { namespace: 'kube-system' })).data;
  const [caName, ...clients] = trusted['client-ca-file'].split(/(?=-----BEGIN)/);
  expect(caName).toBe(ca);
  const { publicKey } = new X509Certificate(ca);
  expect(clients.filter((each) => !new X509Certificate(each).verify(publicKey))).toEqual([]);
  expect(restored['configmaps/shop/kube-root-ca.crt']).toHaveProperty(['data', 'ca.crt'], ca);
  const { data } = await target.get(tokenSecret);
  const account = new ApiClient({ server, ca: decodeBase64(data['ca.crt']), token: decodeBase64(data.token) });
  await account.get('/apis').finally(() => account.close());

  // Logs and usage come from this cluster's simulator, at the address that the nodes now have.
  await kubectl(target, ['logs', '-n', 'shop', 'deployment/web']);
  expect(await kubectl(target, ['top', 'pods', '-n', 'shop'])).toMatch('web-');
  await target.patch('deployment/web', { spec: { replicas: 5 } }, inShop);
  await target.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 5, inShop);
  const addresses = (await target.list('pods', inShop)).map(({ status }) => status.podIP);
  expect(new Set(addresses).size).toBe(5);

  await target.reset();
  expect(diffObjects(await readClusterState(target), restored)).toEqual([]);
});
