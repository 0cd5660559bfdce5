// Merges the effects of a settings change into the baseline, and excludes the cluster's other objects.

import { buildKey, getResourcePrefix, isEvent, parseObjectName } from '../etcd/keys.ts';
import { type EtcdEntry, type EtcdState, isSameEntry } from '../etcd/state.ts';
import { isWrittenByApply } from '../kube/field-managers.ts';
import { FAILED_ANNOTATION, GROUP_LABEL } from '../support/simulation.ts';
import { filterExternalManagers, getManagedFieldsSince, getManagersSince } from './authorship.ts';
import { diffStates } from './difference.ts';
import type { ComponentIdentities } from './identity.ts';
import { RangeAllocation } from './messages.ts';
import { decodeObject, patchObject, summarizeObject } from './stored-object.ts';

export interface RebaseInput {
  baseline: EtcdState;
  /** The live state before and after the change. */
  before: EtcdState;
  after: EtcdState;
  /** The UIDs of the objects that the settings declare, including those that the change did not write. */
  declared: Set<string | undefined>;
  /** The settings declare the node groups, so the groups' nodes in `after` belong to the baseline. */
  declaresNodes: boolean;
  components: ComponentIdentities;
}

export interface RebaseResult {
  entries: EtcdState;
  /** A declared object was edited before the change. `entries` has its old value, to which the change must be applied. */
  hasEditedObjects: boolean;
}

export function rebaseState(input: RebaseInput): RebaseResult {
  const { baseline, before, after, declared, declaresNodes, components } = input;
  const next = new Map(baseline);
  const included = new Set<string>();
  const isAppliedByKubeling = (earlier: EtcdEntry | undefined, live: EtcdEntry) =>
    getManagedFieldsSince(earlier, live).some(isWrittenByApply);
  const isWrittenByComponents = (live: EtcdEntry) =>
    filterExternalManagers(getManagersSince(undefined, live), components).length === 0;

  for (const [key, live] of after) {
    const { uid } = summarizeObject(live);
    const known = baseline.get(key);
    if (declared.has(uid) && (!known || summarizeObject(known).uid !== uid || isAppliedByKubeling(known, live)))
      included.add(key);
  }
  for (const { key, saved: earlier, live } of diffStates(before, after)) {
    const known = baseline.get(key);
    if (!live) {
      next.delete(key);
    } else if (getResourcePrefix(key) === 'ranges' && known && earlier) {
      next.set(key, mergeAllocations(known, earlier, live));
    } else if (isAppliedByKubeling(earlier, live) || (earlier && isSameEntry(known, earlier))) {
      included.add(key);
    } else if (
      !earlier &&
      !isEvent(key) &&
      summarizeObject(live).ownerUids.length === 0 &&
      isWrittenByComponents(live)
    ) {
      const { namespace } = parseObjectName(key);
      const namespaceKey = buildKey('namespaces', namespace ?? '');
      if (!namespace || baseline.has(namespaceKey) || !before.has(namespaceKey)) included.add(key);
    }
  }

  for (const { key, saved: known, live } of declaresNodes ? diffStates(baseline, after) : []) {
    if (getResourcePrefix(key) !== 'minions' || !summarizeObject((live ?? known) as EtcdEntry).labels[GROUP_LABEL])
      continue;
    if (!live) next.delete(key);
    else if (!known || !(isSameEntry(before.get(key), live) || live.value.includes(FAILED_ANNOTATION)))
      included.add(key);
  }

  const [getCurrentDependents, getBaselineDependents] = [indexDependents(after), indexDependents(baseline)];
  const drop = (key: string) => {
    next.delete(key);
    for (const dependent of getBaselineDependents(baseline.get(key))) if (!after.has(dependent)) drop(dependent);
  };
  const isEdited = (key: string): boolean => {
    const [known, earlier, live] = [baseline.get(key), before.get(key), after.get(key) as EtcdEntry];
    if (!earlier || isSameEntry(known, earlier)) return false;
    if (getResourcePrefix(key) === 'minions') return !!known || !isWrittenByComponents(earlier);
    return declared.has(summarizeObject(live).uid);
  };
  const editedKeys = [...included].filter(isEdited);
  for (const key of editedKeys) included.delete(key);
  // The set grows during the iteration, which therefore reaches transitive dependents.
  for (const key of included) {
    const live = after.get(key) as EtcdEntry;
    next.set(key, live);
    for (const dependent of getCurrentDependents(live))
      if (isWrittenByComponents(after.get(dependent) as EtcdEntry)) included.add(dependent);
    for (const dependent of getBaselineDependents(baseline.get(key)))
      if (!after.has(dependent) && next.has(dependent)) drop(dependent);
    for (const relatedKey of getRelatedKeys(key))
      if (after.has(relatedKey) && !next.has(relatedKey)) included.add(relatedKey);
  }
  // An edited object that is new to the baseline needs its namespace when the change is applied again.
  for (const key of editedKeys) {
    const namespaceKey = buildKey('namespaces', parseObjectName(key).namespace ?? '');
    const namespace = after.get(namespaceKey);
    if (namespace && !next.has(namespaceKey) && !editedKeys.includes(namespaceKey)) next.set(namespaceKey, namespace);
  }
  return { entries: next, hasEditedObjects: editedKeys.length > 0 };
}

/** Returns the keys that an object requires although no owner reference links them. */
function getRelatedKeys(key: string): string[] {
  const { namespace, name } = parseObjectName(key);
  const prefix = getResourcePrefix(key);
  if (prefix === 'namespaces')
    return [buildKey('serviceaccounts', name, 'default'), buildKey('configmaps', name, 'kube-root-ca.crt')];
  if (!namespace) return [];
  return [
    buildKey('namespaces', namespace),
    ...(prefix === 'services/specs' ? [buildKey('services/endpoints', namespace, name)] : []),
  ];
}

function indexDependents(state: EtcdState): (owner: EtcdEntry | undefined) => string[] {
  const byOwner = new Map<string | undefined, string[]>();
  for (const [key, entry] of state) {
    for (const uid of summarizeObject(entry).ownerUids) byOwner.getOrInsert(uid, []).push(key);
  }
  return (owner) => (owner && byOwner.get(summarizeObject(owner).uid)) ?? [];
}

/** Returns the baseline's bitmap of cluster IPs or node ports, with the bits that the change set or cleared. */
function mergeAllocations(known: EtcdEntry, earlier: EtcdEntry, live: EtcdEntry): EtcdEntry {
  const getBitmap = (entry: EtcdEntry) =>
    BigInt(`0x0${decodeObject(RangeAllocation, entry)?.data.toString('hex') ?? ''}`);
  const flipped = getBitmap(earlier) ^ getBitmap(live);
  const hex = ((getBitmap(known) & ~flipped) | (getBitmap(live) & flipped)).toString(16);
  return patchObject(RangeAllocation, live, { data: Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex') });
}
