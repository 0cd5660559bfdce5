import { isDeepStrictEqual } from 'node:util';
import { isReady } from '../kube/status.ts';
import { parseCidr } from '../support/ip.ts';
import {
  FAILED_ANNOTATION,
  GROUP_LABEL,
  NODES_PATH,
  SIMULATE_LABEL,
  type SimulatorConfig,
  TEMPLATE_ANNOTATION,
  UNREACHABLE_TAINT,
} from '../support/simulation.ts';
import { type AddressRange, getHostRange } from './addresses.ts';
import type { AdmittingNode } from './checks/admission.ts';
import type { SimulatorClient } from './client.ts';
import { NodeAddresses, type NodeAddressing } from './node-addresses.ts';
import {
  buildNodeLabels,
  buildNodeStatus,
  hasCurrentStatus,
  isReadinessTaint,
  listInternalIPs,
} from './node-objects.ts';
import type { Node } from './objects.ts';
import type { NodeState } from './pod-plan.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';

/** The state that is kept for a node. */
export interface NodeRecord extends AdmittingNode, NodeAddressing, NodeState {
  uid: string | undefined;
  resourceVersion: number;
  isSimulated: boolean;
  /** It needs no write. */
  isReconciled: boolean;
  /** For each pod CIDR, the addresses that pods can have. */
  podRanges: AddressRange[];
  group: string | undefined;
  template: string | undefined;
}

export interface NodeControllerOptions {
  client: SimulatorClient;
  queue: WorkQueue;
  config: SimulatorConfig;
  /** Called for a change that affects the node's pods or its lease. */
  onChange(name: string): void;
}

/** Keeps every simulated node Ready, or unreachable if it is marked as failed, and assigns its addresses and pod CIDRs. */
export class NodeController implements EventHandler<Node> {
  readonly addresses: NodeAddresses;
  readonly #options: NodeControllerOptions;
  readonly #records = new Map<string, NodeRecord>();

  constructor(options: NodeControllerOptions) {
    this.#options = options;
    this.addresses = new NodeAddresses(options.config.networking);
  }

  /** Includes the nodes that are not simulated. */
  get records(): ReadonlyMap<string, NodeRecord> {
    return this.#records;
  }

  /** Returns the node if it is simulated and can run pods. */
  getSimulated(name: string): NodeRecord | undefined {
    const node = this.#records.get(name);
    return node?.isSimulated && node.addresses.length && (node.isReconciled || node.podCidrs.length) ? node : undefined;
  }

  listKeys(): Iterable<string> {
    return this.#records.keys();
  }

  onUpdate(node: Node): void {
    const { name, uid, labels = {}, annotations } = node.metadata;
    const previous = this.#records.get(name);
    const resourceVersion = Number(node.metadata.resourceVersion);
    // The simulator observes each of its writes twice: in the response and on the watch.
    if (previous && previous.resourceVersion >= resourceVersion) return;
    const previousFingerprint = this.#computeFingerprint(name);
    const podCidrs = node.spec.podCIDRs ?? [];
    const noExecuteTaints = node.spec.taints?.filter(({ effect }) => effect === 'NoExecute') ?? [];
    const record: NodeRecord = {
      name,
      uid,
      resourceVersion,
      labels,
      allocatable: node.status.allocatable ?? {},
      // A Ready node is about to lose these.
      noExecuteTaints: noExecuteTaints.filter((taint) => !isReadinessTaint(taint)),
      unreachableSince: noExecuteTaints.find(({ key }) => key === UNREACHABLE_TAINT)?.timeAdded,
      isSimulated: labels[SIMULATE_LABEL] !== 'false',
      isFailed: isFailed(node),
      isReconciled: false,
      addresses: listInternalIPs(node),
      podCidrs,
      podRanges:
        previous && previous.podCidrs[0] === podCidrs[0]
          ? previous.podRanges
          : podCidrs.flatMap((text) => parseCidr(text) ?? []).map(getHostRange),
      group: labels[GROUP_LABEL],
      template: annotations?.[TEMPLATE_ANNOTATION],
    };
    if (previous) this.addresses.updateReferences(previous, 'release');
    this.addresses.updateReferences(record, 'retain');
    this.#records.set(name, record);

    record.isReconciled = !record.isSimulated || (this.#hasCurrentStatus(node) && this.#hasCurrentSpec(node));
    if (record.isReconciled) this.#options.queue.cancel(`${NODES_PATH}/${name}`);
    else this.#options.queue.add(`${NODES_PATH}/${name}`, this.#reconcileNode, node);
    if (this.#computeFingerprint(name) !== previousFingerprint) this.#options.onChange(name);
  }

  onDelete(name: string): void {
    const record = this.#records.get(name);
    if (!record) return;
    this.addresses.updateReferences(record, 'release');
    this.#records.delete(name);
    this.#options.queue.cancel(`${NODES_PATH}/${name}`);
    this.#options.onChange(name);
  }

  /** Reads the node from the apiserver, which may be ahead of the watch. */
  async refreshNode(name: string): Promise<void> {
    this.onUpdate(await this.#options.client.get(`${NODES_PATH}/${name}`));
  }

  /** Creates a node with its status. One more write removes the taint that the apiserver adds to every new node. */
  async createNode(node: Node): Promise<void> {
    const { client, config } = this.#options;
    using reservation = this.addresses.reserveAddresses();
    const status = buildNodeStatus(node, reservation.addresses, false, config);
    await this.#writeWithPodCidrs(node, (spec) => client.save('nodes', 'POST', NODES_PATH, { ...node, spec, status }));
  }

  /** Makes one write. Its response enqueues the next, if one is needed. */
  readonly #reconcileNode = async (node: Node): Promise<void> => {
    const { client, config } = this.#options;
    const { metadata } = node;
    const path = `${NODES_PATH}/${metadata.name}`;
    if (metadata.labels?.[SIMULATE_LABEL] === 'false') return;
    if (!this.#hasCurrentStatus(node)) {
      using reservation = this.addresses.reserveAddresses();
      const status = buildNodeStatus(node, reservation.addresses, isFailed(node), config);
      this.onUpdate(await client.save('nodes/status', 'PUT', `${path}/status`, { ...node, status }));
    } else if (!this.#hasCurrentSpec(node)) {
      await this.#writeWithPodCidrs(node, (spec) => {
        const labels = buildNodeLabels(metadata.name, metadata.labels, isFailed(node));
        const taints = spec.taints?.filter((taint) => !isReady(node.status) || !isReadinessTaint(taint));
        // Clearing the managed fields halves the size of a node that only the simulator has written.
        const managedFields = metadata.labels?.[GROUP_LABEL] && metadata.managedFields?.length === 1 ? [{}] : undefined;
        return client.save('nodes', 'PUT', path, {
          ...node,
          metadata: { ...metadata, labels, managedFields },
          spec: { ...spec, taints },
        });
      });
    }
  };

  #hasCurrentStatus(node: Node): boolean {
    return hasCurrentStatus(node, isFailed(node), this.#options.config);
  }

  #hasCurrentSpec(node: Node): boolean {
    const { name, labels } = node.metadata;
    return (
      !this.#needsPodCidrs(node) &&
      !(isReady(node.status) && node.spec.taints?.some(isReadinessTaint)) &&
      isDeepStrictEqual(labels, buildNodeLabels(name, labels, isFailed(node)))
    );
  }

  #needsPodCidrs({ spec }: Node): boolean {
    return !spec.podCIDR && !this.#options.config.rangesAreAssigned && this.addresses.countFreePodCidrs() > 0;
  }

  async #writeWithPodCidrs(node: Node, write: (spec: Node['spec']) => Promise<Node>): Promise<void> {
    using reservation = this.#needsPodCidrs(node) ? this.addresses.reservePodCidrs() : undefined;
    const podCIDRs = reservation?.podCidrs;
    this.onUpdate(await write(podCIDRs ? { ...node.spec, podCIDR: podCIDRs[0], podCIDRs } : node.spec));
  }

  /** Changes whenever the node's pods need a sync. */
  #computeFingerprint(name: string): string | undefined {
    const node = this.getSimulated(name);
    return node && `${node.uid} ${node.isFailed && node.unreachableSince} ${node.addresses} ${node.podCidrs}`;
  }
}

const isFailed = ({ metadata }: Node) => metadata.annotations?.[FAILED_ANNOTATION] === 'true';
