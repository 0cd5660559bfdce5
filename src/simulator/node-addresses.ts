import { KubelingError } from '../support/errors.ts';
import { getNetworkSize, parseCidr, parseCidrList } from '../support/ip.ts';
import { getNodeMaskSize, type Networking, selectNetwork } from '../support/networks.ts';
import { AddressPool, type AddressRange, countAddresses, getHostRange, listOverlappingBlocks } from './addresses.ts';

export interface NodeAddressing {
  /** The InternalIP addresses. */
  addresses: string[];
  podCidrs: string[];
}

interface PodSubnet {
  /** The subnet, in steps of one node's pod CIDR. */
  range: AddressRange;
  maskSize: number;
  blocks: AddressPool;
}

/** Allocates the addresses and pod CIDRs of nodes: one of each for each IP family of the pod subnet. */
export class NodeAddresses {
  readonly #networks: AddressRange[];
  readonly #addresses = new AddressPool();
  readonly #subnets: PodSubnet[];

  constructor(networking: Networking) {
    const cidrs = parseCidrList(networking.podSubnet);
    this.#networks = cidrs.map(({ family }) => getHostRange(selectNetwork('nodes', family, networking)));
    this.#subnets = cidrs.map(({ family, first, last }) => {
      const maskSize = getNodeMaskSize(networking, family);
      return { range: { first, last, step: getNetworkSize(family, maskSize) }, maskSize, blocks: new AddressPool() };
    });
  }

  countFreePodCidrs(): number {
    return Math.min(...this.#subnets.map(({ range, blocks }) => countAddresses(range) - blocks.size));
  }

  updateReferences({ addresses, podCidrs }: NodeAddressing, operation: 'retain' | 'release'): void {
    for (const address of addresses) this.#addresses[operation](address);
    for (const cidr of podCidrs.flatMap((text) => parseCidr(text) ?? [])) {
      for (const { range, blocks } of this.#subnets) {
        for (const block of listOverlappingBlocks(range, cidr)) blocks[operation](block);
      }
    }
  }

  /** Reserves addresses until disposal. By then the node that was written retains them. */
  reserveAddresses(): NodeAddressing & Disposable {
    const addresses = this.#addresses.allocateAll(this.#networks);
    if (addresses.length === 0) throw new KubelingError('Every node address is in use. Remove some nodes.');
    return this.#createReservation({ addresses, podCidrs: [] });
  }

  /** Requires that `countFreePodCidrs()` is positive. */
  reservePodCidrs(): NodeAddressing & Disposable {
    const podCidrs = this.#subnets.map(({ range, maskSize, blocks }) => `${blocks.allocate(range)}/${maskSize}`);
    return this.#createReservation({ addresses: [], podCidrs });
  }

  #createReservation(addressing: NodeAddressing): NodeAddressing & Disposable {
    return { ...addressing, [Symbol.dispose]: () => this.updateReferences(addressing, 'release') };
  }
}
