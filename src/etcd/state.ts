/** The value of one etcd key. It is immutable, so states can share it. */
export interface EtcdEntry {
  readonly value: Buffer;
  /** The key has a lease, as Events do. */
  readonly expires: boolean;
  /** It is encrypted, and may hold another cluster's CA or token, which a controller will replace. */
  readonly mayBeRewritten?: boolean;
}

export type EtcdState = Map<string, EtcdEntry>;

export const isSameEntry = (a: EtcdEntry | undefined, b: EtcdEntry | undefined): boolean =>
  a === b || (!!a && !!b && a.value.equals(b.value));

export const filterState = (state: EtcdState, predicate: (key: string, entry: EtcdEntry) => boolean): EtcdState =>
  new Map([...state].filter(([key, entry]) => predicate(key, entry)));
