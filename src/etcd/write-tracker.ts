import { logIgnoredError } from '../support/debug.ts';
import { waitUntil } from '../support/wait.ts';
import { type EtcdClient, WATCH_METHOD } from './client.ts';
import type { GrpcChannel } from './grpc.ts';
import { WatchRequest, WatchResponse } from './messages.ts';

export interface KeyRange {
  key: string;
  rangeEnd: string;
  /** An unused key in the range. Writing it marks the end of a replay. */
  sentinelKey: string;
  /** The types of events that are not recorded. */
  filters?: number[];
}

interface Watch {
  channel: GrpcChannel;
  startRevision: number;
  /** The revision of the last write to each key. */
  revisions: Map<string, number>;
  isOpen: boolean;
  compactRevision: number;
  controller: AbortController;
}

export interface WrittenKeys {
  keys: string[];
  /** False if etcd has compacted a part of the requested history. */
  isComplete: boolean;
}

/**
 * Records which keys of a range are written, including keys that are deleted again. Its watch stays open between calls,
 * because etcd delays the replay of history by up to 100 ms.
 */
export class WriteTracker {
  readonly #range: KeyRange;
  #watch?: Watch;

  constructor(range: KeyRange) {
    this.#range = range;
  }

  /** Starts to record the writes after revision `since`. The watch does not keep the process alive. */
  startWatch(channel: GrpcChannel, since: number): Watch {
    this.close();
    const controller = new AbortController();
    const startRevision = since + 1;
    const watch: Watch = { channel, startRevision, revisions: new Map(), isOpen: true, compactRevision: 0, controller };
    const onMessage = (message: Buffer): boolean => {
      const { canceled, compactRevision, events } = WatchResponse.decode(message);
      for (const { kv } of events) watch.revisions.set(kv.key, kv.modRevision);
      watch.compactRevision = compactRevision;
      return canceled;
    };
    const request = WatchRequest.encode({ createRequest: { ...this.#range, startRevision } });
    void channel
      .sendRequest({ method: WATCH_METHOD, request, signal: controller.signal, onMessage, mode: 'background' })
      .catch(logIgnoredError('etcd watch'))
      .finally(() => Object.assign(watch, { isOpen: false }));
    this.#watch = watch;
    return watch;
  }

  /** Starts a replay if the open watch does not cover `since`. The returned function waits for it, and returns the keys. */
  async requestKeys(etcd: EtcdClient, since: number, signal: AbortSignal): Promise<() => Promise<WrittenKeys>> {
    const { sentinelKey } = this.#range;
    const listKeys = ({ revisions }: Watch): string[] => {
      for (const [key, revision] of revisions) if (revision <= since) revisions.delete(key);
      return [...revisions.keys()].filter((key) => key !== sentinelKey);
    };
    const open = this.#watch;
    if (open?.isOpen && open.channel === etcd.channel && open.startRevision <= since + 1) {
      open.startRevision = since + 1;
      return async () =>
        open.isOpen ? { keys: listKeys(open), isComplete: true } : (await this.requestKeys(etcd, since, signal))();
    }
    let watch = this.startWatch(etcd.channel, since);
    const { revision } = await etcd.commit([{ key: sentinelKey, value: Buffer.alloc(0) }]);
    await etcd.commit([{ key: sentinelKey, lastKey: sentinelKey }]);
    return async () => {
      const hasReplayed = (): boolean => {
        if (!watch.isOpen)
          watch = this.startWatch(etcd.channel, Math.max(watch.compactRevision, watch.startRevision) - 1);
        return (watch.revisions.get(sentinelKey) ?? 0) >= revision;
      };
      await waitUntil(hasReplayed, { signal, intervalMs: 2 });
      return { keys: listKeys(watch), isComplete: watch.startRevision === since + 1 };
    };
  }

  close(): void {
    this.#watch?.controller.abort();
    this.#watch = undefined;
  }
}
