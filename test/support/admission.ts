import type { Cluster } from 'kubeling';
import { vi } from 'vitest';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { deployment, namespace } from './objects.ts';

/** Plain requests, with none of the retries or ordering of `cluster.apply`. */
export const createApiClient = (cluster: Cluster) => new ApiClient(readConnection(cluster.kubeconfigPath));

/** Every registered webhook, with its configuration's name. */
export async function listWebhooks(cluster: Cluster) {
  const lists = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'].map((kind) => cluster.list(kind));
  return (await Promise.all(lists))
    .flat()
    .flatMap(({ metadata, webhooks = [] }) => webhooks.map((each) => ({ ...each, configuration: metadata.name })));
}

export const listRoutes = async (cluster: Cluster) =>
  (await listWebhooks(cluster))
    .map(({ clientConfig: { url, service } }) => service?.path ?? new URL(url).pathname)
    .sort();

export const task = (fields = {}, container = {}) => ({
  name: 'work',
  replicas: 2,
  template: { spec: { containers: [{ name: 'app', image: 'app:1', ...container }] } },
  ...fields,
});

export const volcanoJob = (name: string, spec = {}, metadata = {}) => ({
  apiVersion: 'batch.volcano.sh/v1alpha1',
  kind: 'Job',
  metadata: { name, ...metadata },
  spec: { tasks: [task()], ...spec },
});

const scheduling =
  (kind: string) =>
  (name: string, spec = {}, metadata = {}) => ({
    apiVersion: 'scheduling.volcano.sh/v1beta1',
    kind,
    metadata: { name, ...metadata },
    spec,
  });

export const queue = scheduling('Queue');
export const podGroup = scheduling('PodGroup');

/** Ten nodes of eight CPUs, with bin packing in the namespaces that opt in. */
export const packingConfig = {
  nodes: [{ count: 10, cpu: 8 }],
  binPacking: { enabled: true, namespaceSelector: { matchLabels: { packing: 'dense' } } },
};

/** Runs a Deployment of forty pods of one CPU in a new namespace, removes them, and returns how many nodes they were on. */
export async function countNodesUsed(cluster: Cluster, name: string, labels = {}): Promise<number> {
  const spec = { containers: [{ name: 'app', image: 'app:1', resources: { requests: { cpu: '1' } } }] };
  await cluster.apply([namespace(name, labels), deployment('web', 40, { namespace: name, spec })]);
  const placed = async () => {
    const nodes = (await cluster.list('pods', { namespace: name })).map((each) => each.spec.nodeName);
    return nodes.length === 40 && nodes.every(Boolean) && new Set(nodes).size;
  };
  const used = await vi.waitUntil(placed, { timeout: 60_000 });
  await cluster.remove('deployment/web', { namespace: name });
  await vi.waitUntil(async () => !(await cluster.list('pods', { namespace: name })).length, { timeout: 60_000 });
  return used;
}
