import { AddressPool, type AddressRange } from './addresses.ts';

/** The IP addresses of pods, by pod key. */
export class PodAddresses {
  readonly #pool = new AddressPool();
  readonly #assignments = new Map<string, string[]>();
  /** By node, the pods that wait for a free address, in order. */
  readonly #waitingPods = new Map<string, Map<string, AddressRange[]>>();
  readonly #onAllocated: (key: string) => void;

  /** `onAllocated` is called for a waiting pod when it gets the addresses that another released. */
  constructor(onAllocated: (key: string) => void) {
    this.#onAllocated = onAllocated;
  }

  /** Records the addresses in a pod's status. */
  assign(key: string, nodeName: string, addresses: string[]): void {
    if (this.#assignments.get(key)?.[0] === addresses[0]) return;
    for (const address of addresses) this.#pool.retain(address);
    this.release(key, nodeName);
    this.#assignments.set(key, addresses);
  }

  /** Returns one address of each range, which stay allocated until `release`. Returns none if a range is full. */
  allocate(key: string, nodeName: string, ranges: AddressRange[]): string[] {
    const current = this.#assignments.get(key);
    // A conflict means that a restore has brought back the previous owner of the address.
    if (current && !current.some((address) => this.#pool.hasConflict(address))) return current;
    this.#removeAssignment(key);
    const addresses = this.#pool.allocateAll(ranges);
    if (addresses.length === 0) {
      this.#waitingPods.getOrInsertComputed(nodeName, () => new Map()).set(key, ranges);
    } else {
      this.#assignments.set(key, addresses);
      this.#stopWaiting(key, nodeName);
    }
    return addresses;
  }

  release(key: string, nodeName: string): void {
    this.#stopWaiting(key, nodeName);
    if (!this.#removeAssignment(key)) return;
    const [next] = this.#waitingPods.get(nodeName) ?? [];
    if (next && this.allocate(next[0], nodeName, next[1]).length) this.#onAllocated(next[0]);
  }

  #removeAssignment(key: string): boolean {
    for (const address of this.#assignments.get(key) ?? []) this.#pool.release(address);
    return this.#assignments.delete(key);
  }

  #stopWaiting(key: string, nodeName: string): void {
    const waiting = this.#waitingPods.get(nodeName);
    if (waiting?.delete(key) && waiting.size === 0) this.#waitingPods.delete(nodeName);
  }
}
