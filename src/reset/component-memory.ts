// Decides which components remember the earlier state outside etcd, and must be restarted. docs/reset-and-snapshots.md
// lists each cache with its upstream file, and test/local/reset-memory.test.ts fails if one of these rules is missing.
import { isDeepStrictEqual } from 'node:util';
import { CRD_PREFIX, describeKey, getResourcePrefix, isEvent } from '../etcd/keys.ts';
import type { EtcdEntry, EtcdState } from '../etcd/state.ts';
import type { WrittenKeys } from '../etcd/write-tracker.ts';
import { type Change, filterRecreatedObjects } from '../snapshot/difference.ts';
import { isNodeLease } from '../snapshot/identity.ts';
import { Event, Node, NodeStatus } from '../snapshot/messages.ts';
import { decodeObject, getNodeName, summarizeObject } from '../snapshot/stored-object.ts';
import { CONTROLLER_MANAGER, SCHEDULER } from '../support/names.ts';
import { REAL_LABEL } from '../support/real-nodes.ts';
import type { StoreSession } from './store.ts';

/** The reason for a restart, by component name. */
export type RestartReasons = Map<string, string>;

export const STATEFUL_COMPONENTS = [CONTROLLER_MANAGER, SCHEDULER];

/** Resources that components remember by name, even after the deletion of the object. */
const REMEMBERED_BY_NAME: Record<string, string[]> = {
  // pkg/controller/podautoscaler/horizontal.go drops recommendations only at the next sync period.
  horizontalpodautoscalers: [CONTROLLER_MANAGER],
  // pkg/controller/nodelifecycle/node_lifecycle_controller.go polls nodes, and never deletes from nodeHealthMap.
  minions: STATEFUL_COMPONENTS,
  // pkg/controller/resourceclaim/controller.go has a mutation cache, and the scheduler has in-flight allocations.
  resourceclaims: STATEFUL_COMPONENTS,
  // pkg/controller/volume/attachdetach has an actual state of the world, and a back-off for each volume.
  volumeattachments: [CONTROLLER_MANAGER],
};

/** Resources with a back-off, expectations or Event counts for each object, which last as long as the object exists. */
const REMEMBERED_WHILE_PRESENT = new Set([
  ...['deployments', 'replicasets', 'controllers', 'statefulsets', 'daemonsets', 'jobs', 'cronjobs'],
  ...['persistentvolumes', 'persistentvolumeclaims', 'poddisruptionbudgets'],
]);

/** The burst of client-go's DefaultControllerRateLimiter. More failing keys than this delay every retry of a queue. */
const RETRY_BURST = 100;

/** etcd replays 1,000 revisions every 100 ms. For a longer history a restart is faster. */
export const MAX_REPLAYED_REVISIONS = 5000;

/** Returns the components that remember one of `changes`. */
export function findRestartsForChanges(changes: Change[], isSavedUid: (uid: string) => boolean): RestartReasons {
  const reasons: RestartReasons = new Map();
  const addReason = (components: string[], key: string): void => {
    for (const component of components) reasons.getOrInsert(component, `it remembers ${describeKey(key)}`);
  };
  const recreated = new Set(filterRecreatedObjects(changes));
  for (const [prefix, group] of Map.groupBy(changes, ({ key }) => getResourcePrefix(key))) {
    const isWorkload = REMEMBERED_WHILE_PRESENT.has(prefix);
    for (const change of group) {
      const { key, saved, live } = change;
      if (prefix === 'minions' && differsOnlyInImages(change)) continue;
      addReason(REMEMBERED_BY_NAME[prefix] ?? [], key);
      if (isWorkload && (saved || group.length > RETRY_BURST)) addReason([CONTROLLER_MANAGER], key);
      // Each update or removal of a CRD ends the garbage collector's watch, whose back-off doubles up to a minute.
      if (prefix === CRD_PREFIX && saved) addReason([CONTROLLER_MANAGER], key);
      // k8s.io/endpointslice/util/endpointslice_tracker.go expects a deleted UID to stay deleted.
      if (prefix === 'endpointslices' && recreated.has(change)) addReason([CONTROLLER_MANAGER], key);
      // The scheduling queue's back-off and the controllers' expectations are keyed by the pod's UID or name.
      if (prefix === 'pods' && saved && (recreated.has(change) || !getNodeName(saved)))
        addReason(STATEFUL_COMPONENTS, key);
      if (prefix === 'events' && live) addReason(findEventRecorders(live, isSavedUid), key);
    }
  }
  return reasons;
}

/** A node reports the images of its pods in any test that lasts long enough. No controller remembers them. */
function differsOnlyInImages({ saved, live }: Change): boolean {
  const [savedFields, liveFields] = [saved, live].map((entry) => {
    const node = entry && decodeObject(Node, entry);
    if (!entry || !node) return undefined;
    const { uid, labels, isTerminating } = summarizeObject(entry);
    // A real kubelet reports its whole status again after a restore. A failure also changes the taints.
    const status = labels[REAL_LABEL] ? undefined : NodeStatus.patch(node.status, { images: undefined });
    return [uid, labels, isTerminating, node.spec, status];
  });
  return !!savedFields && isDeepStrictEqual(savedFields, liveFields);
}

/** Returns the component whose recorder would write an Event again, or continue its count. */
function findEventRecorders(entry: EtcdEntry, isSavedUid: (uid: string) => boolean): string[] {
  const event = decodeObject(Event, entry);
  // Each run of the controller-manager records RegisteredNode once for each node.
  if (!event || event.reason === 'RegisteredNode') return [];
  const { uid } = event.involvedObject;
  // client-go/tools/record/events_cache.go keys counts and its spam filter by the object reference.
  // client-go/tools/events/event_broadcaster.go writes a series again when it ends, after 6 minutes.
  if (uid && !isSavedUid(uid) && !event.series) return [];
  const managers = summarizeObject(entry).managedFields.map(({ manager }) => manager);
  return STATEFUL_COMPONENTS.filter((component) => managers.length === 0 || managers.includes(component));
}

/** Returns the components that remember an object which was written since the last reset, even if it is gone. */
export function findRestartsForHistory({ keys, isComplete }: WrittenKeys, target: EtcdState): RestartReasons {
  if (!isComplete) return new Map(STATEFUL_COMPONENTS.map((component) => [component, "etcd's history is compacted"]));
  return new Map(
    // findRestartsForChanges covers a saved node.
    keys
      .filter((key) => getResourcePrefix(key) !== 'minions' || !target.has(key))
      .flatMap((key) =>
        (REMEMBERED_BY_NAME[getResourcePrefix(key)] ?? []).map(
          (name) => [name, `it remembers ${describeKey(key)}`] as const,
        ),
      ),
  );
}

/**
 * Returns whether an object that `changes` recreate has had dependents or Events after revision `since`. The garbage
 * collector never forgets a deleted owner (absentOwnerCache in pkg/controller/garbagecollector/garbagecollector.go).
 */
export async function recreatesReferencedObject(
  { etcd, cache }: StoreSession,
  changes: Change[],
  target: EtcdState,
  since: number,
): Promise<boolean> {
  const recreated = filterRecreatedObjects(changes).filter(({ key }) => !isEvent(key));
  if (recreated.length === 0) return false;
  if (cache.revision - since > MAX_REPLAYED_REVISIONS) return true;
  const uids = new Set(recreated.map((change) => summarizeObject(change.saved as EtcdEntry).uid));
  const isReference = (key: string, entry: EtcdEntry): boolean =>
    isEvent(key)
      ? uids.has(decodeObject(Event, entry)?.involvedObject.uid)
      : // The simulator recreates a node lease that is collected by mistake.
        !isNodeLease(key) && summarizeObject(entry).ownerUids.some((uid) => uids.has(uid));
  if (target.entries().some(([key, entry]) => isReference(key, entry))) return true;
  return etcd.searchHistory(since, cache.revision, isReference);
}
