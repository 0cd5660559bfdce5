// Queries on etcd's history since the last reset.

import type { ControlPlane } from '../cluster/control-plane.ts';
import { readResetStatus } from '../cluster/reset-status.ts';
import type { WrittenKeys } from '../etcd/write-tracker.ts';
import { getStateStore, type StoreSession, storesAllResources, withStore } from './store.ts';

/** Requests the tracked keys that were written after revision `since`. The returned function waits for them. */
export async function requestWrittenKeys(
  { controlPlane, etcd, signal }: StoreSession,
  since: number,
): Promise<() => Promise<WrittenKeys>> {
  const { writeTrackers } = getStateStore(controlPlane);
  const requests = await Promise.all(writeTrackers.map((tracker) => tracker.requestKeys(etcd, since, signal)));
  return async () => {
    const results = await Promise.all(requests.map((getKeys) => getKeys()));
    return { keys: results.flatMap(({ keys }) => keys), isComplete: results.every(({ isComplete }) => isComplete) };
  };
}

/** Returns whether a key that `matches` accepts was deleted since the last reset, and true if that cannot be known. */
export async function mayHaveDeletedKey(
  controlPlane: ControlPlane,
  matches: (key: string) => boolean,
  signal?: AbortSignal,
): Promise<boolean> {
  if (!storesAllResources(controlPlane)) return true;
  const { resetRevision = 0 } = readResetStatus(controlPlane.directory);
  return withStore(controlPlane, { operation: 'Reading the history', signal }, async ({ etcd }) =>
    etcd.searchDeletions(resetRevision, await etcd.getRevision(), matches),
  );
}
