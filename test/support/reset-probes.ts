// Workloads whose objects and Events must be the same on a new cluster and after a reset.
import type { Cluster } from 'kubeling';
import { ownerReference, readClusterState, service } from './cluster-state.ts';
import { configMap, deployment, namespace, pod } from './objects.ts';
import { createObject } from './reset-histories.ts';

const waitForReplicas = (cluster: Cluster, ref: string, count: number, options = {}) =>
  cluster.waitFor(ref, ({ status }) => status?.readyReplicas === count, options);

export const PROBES: Record<string, (cluster: Cluster) => Promise<unknown>> = {
  // It reuses the names of the histories. By itself it requires no restart, so it covers the fast path.
  async 'new objects'(cluster) {
    const team = { namespace: 'team' };
    const [owner] = await cluster.apply([configMap('owner'), namespace('team'), pod('solo')]);
    const savedOwner = await cluster.get('widget/base');
    await cluster.waitFor('serviceaccount/default', undefined, team);
    await cluster.apply([
      deployment('web', 2, team),
      service('fixed', { type: 'NodePort', clusterIP: '10.96.0.77', ports: [{ port: 80, nodePort: 30077 }] }),
      createObject('v1', 'ResourceQuota', 'few', { spec: { hard: { secrets: 5 } } }, team),
      configMap('dependent', {}, { ownerReferences: [ownerReference(owner), ownerReference(savedOwner)] }),
    ]);
    await cluster.remove(owner);
    await Promise.all([
      waitForReplicas(cluster, 'deployment/web', 2, team),
      cluster.waitFor('resourcequota/few', ({ status }) => status?.used, team),
      cluster.waitFor('pod/solo', ({ status }) => status.phase === 'Running'),
      cluster.waitFor('configmap/dependent', ({ metadata }) => metadata.ownerReferences?.length === 1),
    ]);
  },
  async 'saved objects'(cluster) {
    await cluster.patch('job/base', { spec: { suspend: false } });
    await cluster.patch('deployment/base', { spec: { replicas: 4 } });
    await cluster.patch('statefulset/store', { spec: { replicas: 3 } });
    await Promise.all([
      cluster.waitFor('job/base', ({ status }) => status?.completionTime),
      waitForReplicas(cluster, 'deployment/base', 4),
      waitForReplicas(cluster, 'statefulset/store', 3),
    ]);
  },
};

/** Fields that differ between two new clusters. */
const RANDOM_FIELD =
  /^(uid|resourceVersion|managedFields|nodeName|hostIPs?|podIPs?|ip|containerID|.*(Time|Timestamp|At|-time))$/;
/** Objects that contain certificates or allocated addresses. */
const RANDOM_OBJECT = /^(ipaddresses|nodes|configmaps\/.*\/(kube-root-ca|extension-apiserver|kube-apiserver-legacy))/;
/** The order of two controllers decides whether these are recorded. */
const RACY_REASONS = [
  'RegisteredNode',
  'FailedToUpdateEndpoint',
  'FailedToUpdateEndpointSlices',
  'FailedToCreateEndpoint',
];

const maskText = (text: string) =>
  text
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UID')
    .replace(/\b10\.\d+\.\d+\.\d+/g, 'IP')
    .replace(/(?<=-)[b-df-hj-np-tv-z24-9]{5}\b/g, 'SUFFIX');

function normalizeValue(value: unknown): unknown {
  if (typeof value === 'string') return maskText(value);
  if (Array.isArray(value))
    return value.map(normalizeValue).sort((left, right) => JSON.stringify(left).localeCompare(JSON.stringify(right)));
  if (!value || typeof value !== 'object') return value;
  const fields = Object.entries(value).filter(([name]) => !RANDOM_FIELD.test(name));
  return Object.fromEntries(fields.map(([name, field]) => [name, normalizeValue(field)]));
}

/** A create records this Event if the apiserver sees a Service before its IPAddress. One from a reset must still count. */
export async function listRacyCreateEventUids(cluster: Cluster) {
  const events = await cluster.list('events', { allNamespaces: true, fieldSelector: 'reason=ClusterIPNotAllocated' });
  return events.map(({ metadata }) => metadata.uid);
}

/** Returns the objects that differ from `baseline`, and the total count of each kind of Event, without random parts. */
export async function observeCluster(cluster: Cluster, baseline: Record<string, object>, ignoredEventUids: unknown[]) {
  const [state, events] = await Promise.all([
    readClusterState(cluster),
    cluster.list('events', { allNamespaces: true }),
  ]);
  const objects = Object.entries(state)
    .filter(([key, object]) => !RANDOM_OBJECT.test(key) && JSON.stringify(object) !== JSON.stringify(baseline[key]))
    // The number of updates of a slice depends on batching.
    .map(([key, object]) => (key.startsWith('endpointslices') ? { ...object, metadata: { name: key } } : object));
  const newUids = Object.keys(state).flatMap((key) => (baseline[key] ? [] : state[key].metadata.uid));
  const eventCounts: Record<string, number> = {};
  for (const { metadata, involvedObject, reason, count, series } of events) {
    if (ignoredEventUids.includes(metadata.uid)) continue;
    // The same race in the probe's own create of a Service.
    if (reason === 'ClusterIPNotAllocated' && newUids.includes(involvedObject.uid)) continue;
    const key = maskText(`${involvedObject.kind}/${involvedObject.name} ${reason}`);
    if (!RACY_REASONS.includes(reason)) eventCounts[key] = (eventCounts[key] ?? 0) + (series?.count ?? count ?? 1);
  }
  return { objects: normalizeValue(objects), missing: Object.keys(baseline).filter((key) => !state[key]), eventCounts };
}
