// Distinguishes the control plane's writes from those of external clients.

import {
  API_SERVICE_PREFIX,
  buildKey,
  CRD_PREFIX,
  describeKey,
  getResourcePrefix,
  isEvent,
  parseObjectName,
} from '../etcd/keys.ts';
import type { EtcdEntry, EtcdState } from '../etcd/state.ts';
import type { Change } from './difference.ts';
import type { ComponentIdentities } from './identity.ts';
import { type ManagedFieldsEntry, summarizeObject } from './stored-object.ts';

/** Field managers of controllers that differ from their component's name (`FieldManager` under pkg/controller/). */
const CONTROLLER_FIELD_MANAGERS =
  /^(clusterrole-aggregation-controller|validatingadmissionpolicy-status|ResourceClaimController|(kubernetes-)?service-cidr-.*|api-priority-and-fairness-.*)$/;

/** Resources that the control plane deletes, binds or allocates. Those writes record no field manager; before 1.18 none does. */
const CONTROLLED_PREFIXES = new Set([
  ...['pods', 'minions', 'namespaces', 'serviceaccounts', 'services/endpoints', 'ranges', 'ipaddresses'],
  ...['deployments', 'replicasets', 'statefulsets', 'daemonsets', 'controllers', 'jobs', 'cronjobs'],
  ...['persistentvolumes', 'persistentvolumeclaims', 'resourcequotas', 'poddisruptionbudgets'],
  ...['horizontalpodautoscalers', 'certificatesigningrequests', 'clusterroles', API_SERVICE_PREFIX],
]);

/** Returns the managedFields entries of `later` that `earlier` does not have. */
export function getManagedFieldsSince(
  earlier: EtcdEntry | undefined,
  later: EtcdEntry | undefined,
): ManagedFieldsEntry[] {
  const known = earlier ? summarizeObject(earlier).managedFields : [];
  return (later ? summarizeObject(later).managedFields : []).filter(
    (entry) => !known.some(({ manager, content }) => manager === entry.manager && content === entry.content),
  );
}

export const getManagersSince = (earlier: EtcdEntry | undefined, later: EtcdEntry | undefined): string[] =>
  getManagedFieldsSince(earlier, later).map(({ manager }) => manager);

export const filterExternalManagers = (managers: string[], components: ComponentIdentities): string[] =>
  managers.filter((manager) => !components.managers.has(manager) && !CONTROLLER_FIELD_MANAGERS.test(manager));

/** Returns whether the control plane could have made this change by itself, starting from `state`. */
export function isControlPlaneChange(
  { key, saved, live }: Change,
  state: EtcdState,
  components: ComponentIdentities,
): boolean {
  if (isEvent(key) || (live && saved?.mayBeRewritten)) return true;
  const managers = getManagersSince(saved, live);
  if (managers.length) return filterExternalManagers(managers, components).length === 0;

  const prefix = getResourcePrefix(key);
  const entry = (saved ?? live) as EtcdEntry;
  if (CONTROLLED_PREFIXES.has(prefix) || summarizeObject(entry).ownerUids.length) return true;
  if (prefix === 'secrets' && entry.value.includes('kubernetes.io/service-account-token')) return true;
  const [group, plural] = prefix.split('/');
  const containerKeys = [
    key,
    buildKey('namespaces', parseObjectName(key).namespace ?? ''),
    buildKey(CRD_PREFIX, `${plural}.${group}`),
  ];
  return containerKeys
    .flatMap((containerKey) => state.get(containerKey) ?? [])
    .some((container) => summarizeObject(container).isTerminating);
}

const MAX_DESCRIBED_CHANGES = 10;

/** Returns one line for each change, with the object and its external field managers. */
export function describeExternalChanges(changes: Change[], components: ComponentIdentities): string {
  const lines = changes.slice(0, MAX_DESCRIBED_CHANGES).map(({ key, saved, live }) => {
    const managers = [...new Set(filterExternalManagers(getManagersSince(saved, live), components))];
    const verb = !live ? 'deleted' : saved ? 'changed' : 'created';
    return `${describeKey(key)}, ${verb}${managers.length ? ` by ${managers.join(' and ')}` : ''}`;
  });
  if (changes.length > lines.length) lines.push(`and ${changes.length - lines.length} more`);
  return lines.join('\n');
}
