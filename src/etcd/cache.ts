import type { EtcdClient } from './client.ts';
import type { EtcdState } from './state.ts';

/** A copy of Kubernetes' keys in one etcd. A refresh fetches only the changed values. */
export class EtcdCache {
  /** Contains every key that has not been written since `revision`. */
  readonly entries: EtcdState = new Map();
  revision = 0;
  #lastRefresh = Promise.resolve(false);

  /** Returns whether anything was written since the last call. `expectsChanges` skips the request that asks only that. */
  refresh(etcd: EtcdClient, { expectsChanges = false } = {}): Promise<boolean> {
    // One at a time, or an older response could overwrite a newer one. A failure is reported to its own caller.
    const fetchChanges = () => this.#fetchChanges(etcd, expectsChanges);
    this.#lastRefresh = this.#lastRefresh.then(fetchChanges, fetchChanges);
    return this.#lastRefresh;
  }

  async #fetchChanges(etcd: EtcdClient, expectsChanges: boolean): Promise<boolean> {
    if (!expectsChanges && this.revision === (await etcd.getRevision())) return false;
    const { revision, entries, keyCount } = await etcd.readRegistry({ changedAfter: this.revision });
    for (const [key, entry] of entries) this.entries.set(key, entry);
    // A range request shows a deletion only in the key count.
    if (keyCount !== this.entries.size) {
      const present = (await etcd.readRegistry({ revision, keysOnly: true })).entries;
      for (const key of this.entries.keys()) if (!present.has(key)) this.entries.delete(key);
    }
    const hasChanged = revision !== this.revision;
    this.revision = revision;
    return hasChanged;
  }
}
