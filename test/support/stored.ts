// Objects as the apiserver stores them, for tests that need no cluster.

import type { EtcdEntry, EtcdState } from '../../src/etcd/state.ts';
import { AnyObject, ObjectMeta } from '../../src/snapshot/messages.ts';
import { encodeObject } from '../../src/snapshot/stored-object.ts';

interface StoredObjectOptions {
  owners?: string[];
  labels?: Record<string, string>;
  /** The second at which each manager last wrote. */
  managers?: Record<string, number>;
  terminating?: boolean;
  /** The encoded fields other than `metadata`. */
  body?: Buffer;
}

export function createStoredEntry(
  uid: string,
  { owners = [], labels = {}, managers = {}, terminating, body = Buffer.alloc(0) }: StoredObjectOptions = {},
): EtcdEntry {
  const metadata = ObjectMeta.encode({
    uid,
    deletionTimestamp: terminating ? { seconds: 1 } : undefined,
    labels: Object.entries(labels).map(([key, value]) => ({ key, value })),
    ownerReferences: owners.map((owner) => ({ uid: owner })),
    managedFields: Object.entries(managers).map(([manager, seconds]) => ({
      manager,
      operation: 'Apply',
      time: { seconds },
    })),
  });
  return encodeObject({ apiVersion: 'v1' }, AnyObject.patch(body, { metadata }));
}

/** Keys are given without `/registry/`. */
export const createState = (entries: Record<string, EtcdEntry>): EtcdState =>
  new Map(Object.entries(entries).map(([key, entry]) => [`/registry/${key}`, entry]));

export const listKeys = (entries: EtcdState) => [...entries.keys()].map((key) => key.replace('/registry/', '')).sort();

export const components = {
  managers: new Set(['kube-controller-manager', 'kubeling-simulator']),
  leases: new Set(['/registry/leases/kube-system/kube-scheduler']),
};
