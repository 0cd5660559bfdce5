// Detects work that a component is about to do and that no work queue shows.

import { buildKey, getResourcePrefix, parseObjectName } from '../etcd/keys.ts';
import type { EtcdEntry, EtcdState } from '../etcd/state.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isFinished } from '../kube/status.ts';
import { EndpointSlice, Endpoints } from './messages.ts';
import { decodeJson, decodeObject, summarizeObject, summarizePod } from './stored-object.ts';

const JOB_FINALIZER = 'batch.kubernetes.io/job-tracking';
const SLICE_CONTROLLER = 'endpointslice-controller.k8s.io';
/** The capacity of an Endpoints object. */
const MAX_ADDRESSES = 1000;

const listEntries = (state: EtcdState, prefix: string): [string, EtcdEntry][] =>
  [...state].filter(([key]) => getResourcePrefix(key) === prefix);

/** Returns whether a Pending pod has no status from the default scheduler, or from its node. */
export const hasUnprocessedPod = (state: EtcdState): boolean =>
  listEntries(state, 'pods').some(([, pod]) => {
    const { spec, status } = summarizePod(pod) ?? {};
    if (status?.phase !== 'Pending' || status.conditions.some((condition) => condition.status === 'False'))
      return false;
    return spec?.nodeName !== '' || spec.schedulerName === 'default-scheduler';
  });

/** Returns cert-manager's Certificates. An encrypted one is omitted. */
export const listCertificates = (state: EtcdState): KubeObject[] =>
  listEntries(state, 'cert-manager.io/certificates').flatMap(([, entry]) => decodeJson(entry) ?? []);

/** Returns the number of pods that occupy a node, which the scheduler keeps in its cache. */
export const countAssignedPods = (state: EtcdState): number =>
  listEntries(state, 'pods').filter(([, entry]) => {
    const pod = summarizePod(entry);
    // An encrypted pod may be assigned.
    return !pod || (pod.spec.nodeName && !isFinished(pod.status));
  }).length;

/** The Job and endpoint slice controllers delay some work by one second. */
export const hasDelayedControllerWork = (state: EtcdState): boolean =>
  listEntries(state, 'pods').some(([, pod]) => isUncounted(pod)) || hasLaggingSlices(state);

const isUncounted = (pod: EtcdEntry) =>
  pod.value.includes(JOB_FINALIZER) && isFinished(summarizePod(pod)?.status ?? {});

/** Separate controllers write a Service's ready addresses to slices and to Endpoints. The counts match when both are done. */
function hasLaggingSlices(state: EtcdState): boolean {
  const sliceAddresses = new Map<string, string[]>();
  for (const [key, slice] of listEntries(state, 'endpointslices')) {
    const { labels } = summarizeObject(slice);
    if (labels['endpointslice.kubernetes.io/managed-by'] !== SLICE_CONTROLLER) continue;
    const endpointsKey = buildKey(
      'services/endpoints',
      parseObjectName(key).namespace ?? '',
      labels['kubernetes.io/service-name'] ?? '',
    );
    const ready = (decodeObject(EndpointSlice, slice)?.endpoints ?? []).filter(({ conditions }) => conditions.ready);
    sliceAddresses.getOrInsert(endpointsKey, []).push(...ready.flatMap(({ addresses }) => addresses));
  }
  return [...sliceAddresses].some(([endpointsKey, addresses]) => {
    const endpoints = state.get(endpointsKey);
    if (!endpoints || addresses.length > MAX_ADDRESSES) return false;
    const listed = (decodeObject(Endpoints, endpoints)?.subsets ?? []).flatMap((subset) => subset.addresses);
    return new Set(listed.map(({ ip }) => ip)).size !== new Set(addresses).size;
  });
}
