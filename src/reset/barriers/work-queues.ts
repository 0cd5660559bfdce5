// Reads from the controller-manager's metrics (k8s.io/component-base/metrics/prometheus/workqueue) whether it has work in progress.
import type { SampleSelector } from './metric-families.ts';

/**
 * The queues whose workers create or update objects, under their names in every release. The garbage collector's is
 * omitted: it deletes only by UID, and can block for 30 s during discovery.
 */
const WRITING_QUEUES = new Set([
  ...['deployment', 'replicaset', 'replicationmanager', 'statefulset', 'daemonset', 'job', 'cronjob'],
  ...['endpoint', 'endpoint_slice', 'endpoint_slice_mirroring', 'disruption', 'horizontalpodautoscaler'],
  ...['namespace', 'serviceaccount', 'serviceaccount_tokens_service', 'serviceaccount_tokens_secret'],
  ...['root_ca_cert_publisher', 'root-ca-cert-publisher', 'ClusterRoleAggregator', 'resourcequota_primary'],
  ...['resourcequota_priority', 'claims', 'volumes', 'pvcprotection', 'pvprotection', 'ephemeral_volume'],
  ...['ttlcontroller', 'node_lifecycle_controller', 'certificate', 'validatingadmissionpolicy-status'],
  ...['node_lifecycle_controller_pods', 'noexec_taint_node', 'noexec_taint_pod', 'ipaddresses'],
  ...['ca_cert_publisher_cluster_trust_bundles', 'resource_claim', 'daemonset-node-updates', 'job_orphan_pod'],
  ...['resource_quota_controller_resource_changes', 'ttl_jobs_to_delete', 'volume_expand', 'vacprotection'],
]);

/** Every cluster has objects for these, so one that has never had an item still waits for its first list. */
const QUEUES_WITH_INITIAL_ITEMS = new Set([
  ...['serviceaccount', 'root_ca_cert_publisher', 'ClusterRoleAggregator', 'ipaddresses'],
  'ca_cert_publisher_cluster_trust_bundles',
]);

export interface WorkQueueTotals {
  /** The number of items that were ever added to those queues. */
  addCount: number;
  /** The queues with items that are waiting or in progress. */
  busyQueues: string[];
  /** The controllers have listed the cluster's objects. */
  hasSynced: boolean;
}

export function parseWorkQueueTotals(selectSamples: SampleSelector): WorkQueueTotals {
  const queues = new Map<string, { added: number; done: number }>();
  const families = { added: 'workqueue_adds_total', done: 'workqueue_work_duration_seconds' };
  for (const counter of ['added', 'done'] as const) {
    for (const {
      labels: { name = '' },
      value,
    } of selectSamples(families[counter]))
      if (WRITING_QUEUES.has(name)) queues.getOrInsert(name, { added: 0, done: 0 })[counter] = value;
  }
  const entries = [...queues];
  return {
    addCount: entries.reduce((sum, [, { added }]) => sum + added, 0),
    busyQueues: entries.filter(([, { added, done }]) => added > done).map(([name]) => name),
    hasSynced:
      queues.has('serviceaccount') &&
      entries.every(([name, { added }]) => added > 0 || !QUEUES_WITH_INITIAL_ITEMS.has(name)),
  };
}
