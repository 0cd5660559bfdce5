import { type Cidr, formatIp, type IpRange } from '../support/ip.ts';

/** The addresses from `first` to `last`, `step` apart. The search for a free one resumes at `next`. */
export interface AddressRange extends IpRange {
  step: bigint;
  next?: bigint;
}

/** Bounds the cost of an IPv6 pod CIDR that a user gave a node. */
const MAX_BLOCK_COUNT = 65_536;

/** Excludes the network, gateway and broadcast addresses. */
export const getHostRange = ({ first, last }: Cidr): AddressRange => ({ first: first + 2n, last: last - 1n, step: 1n });

export const countAddresses = ({ first, last, step }: AddressRange): number => Number((last - first + 1n) / step);

/** Returns the first address of each block of `subnet` that overlaps `range`. */
export function listOverlappingBlocks(subnet: AddressRange, range: IpRange): string[] {
  const blocks: string[] = [];
  const aligned = range.first - (range.first % subnet.step);
  let block = range.first < subnet.first ? subnet.first : aligned;
  for (; block <= subnet.last && block <= range.last && blocks.length < MAX_BLOCK_COUNT; block += subnet.step) {
    blocks.push(formatIp(block));
  }
  return blocks;
}

/** Addresses in use. They are reference-counted, because two objects can have the same one during a restore. */
export class AddressPool {
  readonly #referenceCounts = new Map<string, number>();

  get size(): number {
    return this.#referenceCounts.size;
  }

  hasConflict(address: string): boolean {
    return (this.#referenceCounts.get(address) ?? 0) > 1;
  }

  retain(address: string): void {
    this.#referenceCounts.set(address, (this.#referenceCounts.get(address) ?? 0) + 1);
  }

  release(address: string): void {
    const count = this.#referenceCounts.get(address) ?? 0;
    if (count > 1) this.#referenceCounts.set(address, count - 1);
    else this.#referenceCounts.delete(address);
  }

  /** Retains the next free address. The search is round-robin, so a released address is not reused immediately. */
  allocate(range: AddressRange): string | undefined {
    const { first, last, step } = range;
    let candidate = range.next ?? first;
    for (let remaining = countAddresses(range); remaining > 0; remaining--, candidate += step) {
      if (candidate > last) candidate = first;
      const address = formatIp(candidate);
      if (this.#referenceCounts.has(address)) continue;
      this.retain(address);
      range.next = candidate + step;
      return address;
    }
    return undefined;
  }

  /** Retains one address of each range, or none if any range is full. */
  allocateAll(ranges: AddressRange[]): string[] {
    const addresses = ranges.flatMap((range) => this.allocate(range) ?? []);
    if (addresses.length === ranges.length) return addresses;
    for (const address of addresses) this.release(address);
    return [];
  }
}
