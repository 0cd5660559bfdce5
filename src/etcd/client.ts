// The calls of etcd's v3 API that kubeling uses.
import { randomInt } from 'node:crypto';
import type { GrpcChannel } from './grpc.ts';
import { REGISTRY_PREFIX } from './keys.ts';
import {
  COMPARE_RESULT_LESS,
  COMPARE_TARGET_MOD_REVISION,
  CompactionRequest,
  LeaseGrantRequest,
  RangeRequest,
  RangeResponse,
  RequestOp,
  TxnRequest,
  TxnResponse,
  WatchRequest,
  WatchResponse,
} from './messages.ts';
import type { EtcdEntry, EtcdState } from './state.ts';

const PAGE_SIZE = 10_000;
export const WATCH_METHOD = '/etcdserverpb.Watch/Watch';

export interface PutOperation {
  key: string;
  value: Buffer;
  lease?: number;
  /** Skips the put if the key was written after this revision. With 0: if the key exists. */
  unlessWrittenAfter?: number;
}

/** A put, or the deletion of the keys from `key` to `lastKey` inclusive. */
export type Operation = PutOperation | { key: string; lastKey: string };

export interface RangeResult {
  revision: number;
  entries: EtcdState;
  /** The number of keys, including those that `changedAfter` excludes. */
  keyCount: number;
}

const toEntry = ({ value, lease }: { value: Buffer; lease: number }): EtcdEntry => ({ value, expires: lease > 0 });
const getNextKey = (key: string): string => `${key}\0`;
/** Returns the first key after all keys with `prefix`, which ends in a slash. */
const getPrefixEnd = (prefix: string): string => `${prefix.slice(0, -1)}0`;

function encodeOperation(operation: Operation): Buffer {
  const { key } = operation;
  if ('lastKey' in operation)
    return RequestOp.encode({ requestDeleteRange: { key, rangeEnd: getNextKey(operation.lastKey) } });
  const { value, lease, unlessWrittenAfter } = operation;
  const put = RequestOp.encode({ requestPut: { key, value, lease } });
  if (unlessWrittenAfter === undefined) return put;
  const modRevision = unlessWrittenAfter + 1;
  const compare = [{ result: COMPARE_RESULT_LESS, target: COMPARE_TARGET_MOD_REVISION, key, modRevision }];
  return RequestOp.encode({ requestTxn: { compare, success: [put] } });
}

export class EtcdClient {
  readonly channel: GrpcChannel;
  readonly #signal: AbortSignal;

  constructor(channel: GrpcChannel, signal: AbortSignal) {
    this.channel = channel;
    this.#signal = signal;
  }

  /** Reads Kubernetes' keys at `revision`, by default the latest. */
  async readRegistry({ revision = 0, changedAfter = 0, keysOnly = false } = {}): Promise<RangeResult> {
    const entries: EtcdState = new Map();
    const range = {
      rangeEnd: getPrefixEnd(REGISTRY_PREFIX),
      limit: PAGE_SIZE,
      keysOnly,
      minModRevision: changedAfter && changedAfter + 1,
    };
    let keyCount: number | undefined;
    for (let key = REGISTRY_PREFIX; ;) {
      const page = await this.#readRange({ ...range, key, revision });
      for (const pair of page.kvs) entries.set(pair.key, toEntry(pair));
      revision ||= page.header.revision;
      keyCount ??= page.count;
      if (!page.more) return { revision, entries, keyCount };
      key = getNextKey(page.kvs.at(-1)?.key as string);
    }
  }

  async getRevision(): Promise<number> {
    return (await this.#readRange({ key: REGISTRY_PREFIX })).header.revision;
  }

  async hasKey(key: string): Promise<boolean> {
    return (await this.#readRange({ key, countOnly: true })).count > 0;
  }

  /** Returns whether the keys under `prefix`, which ends in a slash, are as at `revision`. Throws if that is compacted. */
  async isPrefixUnchanged(prefix: string, revision: number): Promise<boolean> {
    const range = { key: prefix, rangeEnd: getPrefixEnd(prefix) };
    const [current, earlier] = await Promise.all([
      this.#readRange({ ...range, minModRevision: revision + 1, keysOnly: true, limit: 1 }),
      this.#readRange({ ...range, revision, countOnly: true }),
    ]);
    // With no key put since, a deletion shows in the count.
    return current.kvs.length === 0 && current.count === earlier.count;
  }

  /** Commits one transaction. `changed` tells for each operation whether it had an effect, which then has `revision`. */
  async commit(operations: Operation[]): Promise<{ revision: number; changed: boolean[] }> {
    const request = TxnRequest.encode({ success: operations.map(encodeOperation) });
    const { header, responses } = TxnResponse.decode(await this.#call('KV/Txn', request));
    const changed = responses.map(
      ({ responsePut, responseDeleteRange, responseTxn }) =>
        !!responsePut || responseDeleteRange.deleted > 0 || responseTxn.succeeded,
    );
    return { revision: header.revision, changed };
  }

  async grantLease(ttlSeconds: number): Promise<number> {
    const id = randomInt(1, 2 ** 48);
    await this.#call('Lease/LeaseGrant', LeaseGrantRequest.encode({ ttl: ttlSeconds, id }));
    return id;
  }

  /** Discards the history before `revision`. etcd frees the space in the background. */
  async compact(revision: number): Promise<void> {
    await this.#call('KV/Compact', CompactionRequest.encode({ revision }));
  }

  /**
   * Returns whether `predicate` accepts a value that was put after revision `from`, up to revision `to`. Also returns
   * true if etcd has compacted that history.
   */
  searchHistory(from: number, to: number, predicate: (key: string, entry: EtcdEntry) => boolean): Promise<boolean> {
    return this.#searchEvents(from, to, ({ isDelete, kv }) => !isDelete && predicate(kv.key, toEntry(kv)));
  }

  /** Like `searchHistory`, for the keys that were deleted. */
  searchDeletions(from: number, to: number, predicate: (key: string) => boolean): Promise<boolean> {
    return this.#searchEvents(from, to, ({ isDelete, kv }) => isDelete && predicate(kv.key));
  }

  async #searchEvents(
    from: number,
    to: number,
    predicate: (event: ReturnType<typeof WatchResponse.decode>['events'][number]) => boolean,
  ): Promise<boolean> {
    if (from >= to) return false;
    let isFound = false;
    const onMessage = (message: Buffer): boolean => {
      const { canceled, events } = WatchResponse.decode(message);
      isFound ||= canceled || events.some(predicate);
      return isFound || (events.at(-1)?.kv.modRevision ?? 0) >= to;
    };
    // Watches all keys, not only Kubernetes' keys, so that revision `to` has an event.
    const request = WatchRequest.encode({ createRequest: { key: '\0', rangeEnd: '\0', startRevision: from + 1 } });
    await this.channel.sendRequest({
      method: WATCH_METHOD,
      request,
      signal: this.#signal,
      onMessage,
      mode: 'streaming',
    });
    return isFound;
  }

  async #readRange(
    request: Parameters<typeof RangeRequest.encode>[0],
  ): Promise<ReturnType<typeof RangeResponse.decode>> {
    return RangeResponse.decode(await this.#call('KV/Range', RangeRequest.encode(request)));
  }

  async #call(name: string, request: Buffer): Promise<Buffer> {
    let response: Buffer | undefined;
    const onMessage = (message: Buffer): boolean => {
      response = message;
      return false;
    };
    await this.channel.sendRequest({ method: `/etcdserverpb.${name}`, request, signal: this.#signal, onMessage });
    return response as Buffer;
  }
}
