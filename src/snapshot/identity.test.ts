import { expect, test } from 'vitest';
import { components, createState, createStoredEntry, listKeys } from '../../test/support/stored.ts';
import { adaptForeignState, filterSavableEntries, isPreservedOnRestore } from './identity.ts';
import { ConfigMap, Secret } from './messages.ts';

const encodeConfigMap = (value: string) => ConfigMap.encode({ data: [{ key: 'ca.crt', value }] });

test("heartbeats, addresses and a test's webhooks are not saved", () => {
  const live = createState({
    'masterleases/10.0.0.1': createStoredEntry('1'),
    'leases/kube-node-lease/node-0': createStoredEntry('2'),
    'leases/kube-system/kube-scheduler': createStoredEntry('3'),
    'leases/kube-system/other-name': createStoredEntry('4', { managers: { 'kube-controller-manager': 1 } }),
    'leases/default/mine': createStoredEntry('5', { managers: { operator: 1 } }),
    'services/specs/kube-system/ours': createStoredEntry('6', { labels: { 'kubeling/identity': 'true' } }),
    'validatingwebhookconfigurations/test': createStoredEntry('7', { labels: { 'kubeling/transient': 'true' } }),
    'configmaps/default/mentions': createStoredEntry('8', { body: encodeConfigMap('kubeling/identity') }),
  });
  expect(listKeys(filterSavableEntries(live, components))).toEqual([
    'configmaps/default/mentions',
    'leases/default/mine',
  ]);
});

test("a node's lease stays as long as its node", () => {
  const isPreserved = (node: string) =>
    isPreservedOnRestore(
      `/registry/leases/kube-node-lease/${node}`,
      createStoredEntry('1'),
      createState({ 'minions/old': createStoredEntry('2') }),
      components,
    );
  expect([isPreserved('old'), isPreserved('new')]).toEqual([true, false]);
});

test("another cluster's state gets this cluster's identity, and keeps its UIDs", () => {
  const token = 'kubernetes.io/service-account-token';
  const cluster = (name: string) => ({
    'configmaps/kube-system/extension-apiserver-authentication': createStoredEntry(`${name}-1`, {
      body: encodeConfigMap(name),
    }),
    'configmaps/kube-system/kube-root-ca.crt': createStoredEntry(`${name}-2`, { body: encodeConfigMap(name) }),
    'namespaces/kube-system': createStoredEntry(`${name}-3`, { labels: { from: name } }),
    'secrets/a/token': createStoredEntry(`${name}-4`, {
      body: Secret.encode({ data: [{ key: 'value', value: name }], type: token }),
    }),
    'secrets/a/password': createStoredEntry(`${name}-5`, {
      body: Secret.encode({ data: [{ key: 'value', value: name }], type: 'Opaque' }),
    }),
  });
  expect(adaptForeignState(createState(cluster('theirs')), createState(cluster('ours')), 'our CA')).toEqual(
    createState({
      'configmaps/kube-system/extension-apiserver-authentication': createStoredEntry('ours-1', {
        body: encodeConfigMap('ours'),
      }),
      'configmaps/kube-system/kube-root-ca.crt': createStoredEntry('theirs-2', {
        body: encodeConfigMap('our CA'),
      }),
      'namespaces/kube-system': createStoredEntry('ours-3', { labels: { from: 'theirs' } }),
      'secrets/a/token': createStoredEntry('theirs-4', { body: Secret.encode({ type: token }) }),
      'secrets/a/password': createStoredEntry('theirs-5', {
        body: Secret.encode({ data: [{ key: 'value', value: 'theirs' }], type: 'Opaque' }),
      }),
    }),
  );
});
