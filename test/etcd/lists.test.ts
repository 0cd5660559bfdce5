import * as fc from 'fast-check';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { hasEtcdFeature } from '../../src/components/versions.ts';
import { getJson } from '../support/inspect.ts';
import { kubectl } from '../support/kubeling.ts';
import { configMap, crd, namespace } from '../support/objects.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ preset: 'envtest' });
  await cluster.apply([crd('Widget'), namespace('other')]);
});
afterAll(() => cluster.delete());

/** One resource of each form of key prefix, and one whose prefix kubeling does not derive. */
const TEMPLATES = {
  configmaps: configMap(''),
  services: { apiVersion: 'v1', kind: 'Service', spec: { clusterIP: 'None' } },
  nodes: { apiVersion: 'v1', kind: 'Node' },
  widgets: { apiVersion: 'example.com/v1', kind: 'Widget' },
  networkpolicies: { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', spec: { podSelector: {} } },
};

test('this suite runs on an etcd with progress notifications', async () => {
  const artifacts = await getJson('artifacts', '--runtime', 'binary');
  const { version } = artifacts.find(({ name }) => name === 'etcd');
  expect(hasEtcdFeature('watchProgress', version), version).toBe(true);
});

test.each(Object.entries(TEMPLATES))('a list of %s includes every earlier write', async (kind, template) => {
  const write = fc.record({
    name: fc.constantFrom('a', 'b', 'c'),
    isDelete: fc.boolean(),
    allNamespaces: fc.boolean(),
  });
  const writes = await fc.sample(write, { seed: 1, numRuns: kind === 'networkpolicies' ? 5 : 40 });
  const expected = new Map<string, string>();
  for (const [index, { name, isDelete, allNamespaces }] of writes.entries()) {
    const object = { ...template, metadata: { name, labels: { index: String(index) } } };
    await (isDelete ? cluster.remove(object) : cluster.apply(object));
    if (isDelete) expected.delete(name);
    else expected.set(name, String(index));
    const listed = await cluster.list(kind, { labelSelector: 'index', allNamespaces });
    expect(new Map(listed.map(({ metadata }) => [metadata.name, metadata.labels.index]))).toEqual(expected);
  }
});

test('a list does not wait for a progress notification', async () => {
  const countConsistentReads = async () =>
    (await cluster.metrics('kube-apiserver')).sum('apiserver_watch_cache_consistent_read_total', {
      resource: 'secrets',
    });
  // This write advances etcd, but not the watch cache of Secrets.
  await cluster.apply(configMap('advance'));
  await kubectl(cluster, ['get', 'secrets']);
  const countBefore = await countConsistentReads();
  expect(countBefore).toBeGreaterThan(0);
  await cluster.apply(configMap('advance', { again: 'yes' }));
  expect(await cluster.list('secrets')).toEqual([]);
  expect(await countConsistentReads()).toBe(countBefore);
});
