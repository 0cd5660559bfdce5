import { getResourcePrefix } from '../etcd/keys.ts';
import { type EtcdEntry, type EtcdState, isSameEntry } from '../etcd/state.ts';
import { type ComponentIdentities, isPreservedOnRestore } from './identity.ts';
import { getNodeName, markTerminating, summarizeObject } from './stored-object.ts';

/** One key whose live value differs from its saved value. At least one of the two is present. */
export interface Change {
  key: string;
  saved?: EtcdEntry;
  live?: EtcdEntry;
}

export function diffStates(saved: EtcdState, live: EtcdState): Change[] {
  const changes: Change[] = [];
  for (const [key, entry] of live) {
    if (!isSameEntry(saved.get(key), entry)) changes.push({ key, saved: saved.get(key), live: entry });
  }
  for (const [key, entry] of saved) if (!live.has(key)) changes.push({ key, saved: entry });
  return changes;
}

/** Also true if the saved or the live object is missing. */
export const hasDifferentUid = ({ saved, live }: Change): boolean =>
  !saved || !live || summarizeObject(saved).uid !== summarizeObject(live).uid;

/** Returns whether the live object must be deleted, because watchers do not expect an update to the saved value. */
export function requiresDeletion(change: Change): boolean {
  const { key, saved, live } = change;
  if (!saved || !live) return !!live;
  if (hasDifferentUid(change)) return true;
  // The garbage collector never clears `beingDeleted` (pkg/controller/garbagecollector/graph.go), and would skip the object.
  if (summarizeObject(live).isTerminating && !summarizeObject(saved).isTerminating) return true;
  const prefix = getResourcePrefix(key);
  // The scheduler exits with "cache is corrupted" if a pod changes its node (pkg/scheduler/backend/cache/cache.go).
  if (prefix === 'pods') return getNodeName(saved) !== getNodeName(live);
  // A lower generation counts as a stale cache (k8s.io/endpointslice/util/endpointslice_tracker.go), which stops all updates.
  return prefix === 'endpointslices';
}

/** Returns the changes whose saved object is created again after a deletion. */
export const filterRecreatedObjects = (changes: Change[]): Change[] =>
  changes.filter((change) => change.saved && (!change.live || requiresDeletion(change)));

/**
 * Groups changes into those to revert first, next, and last, after the control plane has reconciled the others.
 *
 * A namespace is marked as terminating first and removed last: admission rejects a controller's late write to such a
 * namespace at once, but delays a write to a missing namespace by 50 ms. An IPAddress follows its Service: the apiserver
 * deletes one whose Service it has not seen, and recreates one whose Service it still sees.
 */
export function groupByRestoreStage(changes: Change[]): Record<'first' | 'next' | 'last', Change[]> {
  const removesNamespace = ({ key, saved }: Change) => !saved && getResourcePrefix(key) === 'namespaces';
  const isLast = (change: Change) => removesNamespace(change) || getResourcePrefix(change.key) === 'ipaddresses';
  return {
    first: changes
      .filter(removesNamespace)
      .map(({ key, live }) => ({ key, live, saved: markTerminating(live as EtcdEntry) })),
    next: changes.filter((change) => !isLast(change)),
    last: changes.filter(isLast),
  };
}

/** Returns the differences that a restore of `saved` reverts. */
export const diffRestorableObjects = (saved: EtcdState, live: EtcdState, components: ComponentIdentities): Change[] =>
  diffStates(saved, live).filter(
    (change) => !change.live || !isPreservedOnRestore(change.key, change.live, saved, components),
  );
