import pMap from 'p-map';
import type { SimulatorClient } from './client.ts';
import { logFailure } from './log.ts';
import type { NodeRecord } from './nodes.ts';

const LEASES_PATH = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const KUBELET_PERIOD_MS = 10_000;
const BATCH_SIZE = 10;
/** Above this node count even full batches take minutes for a cycle, so only the required renewals are made. */
const MAX_NODES_FOR_FULL_BATCHES = 100;

/**
 * Renews node leases round-robin, each at least four times per grace period. A small cluster gets at least one batch per
 * kubelet period.
 */
export class LeaseRenewer {
  readonly #client: SimulatorClient;
  readonly #gracePeriodMs: number;
  /** In renewal order. */
  readonly #nodes = new Map<string, Pick<NodeRecord, 'name' | 'uid'>>();

  constructor(client: SimulatorClient, gracePeriodMs: number) {
    this.#client = client;
    this.#gracePeriodMs = gracePeriodMs;
    this.#scheduleRenewal();
  }

  /** Stops renewing for a node that is deleted or failed. */
  updateNode(name: string, node: NodeRecord | undefined): void {
    if (!node || node.isFailed) {
      this.#nodes.delete(name);
      return;
    }
    this.#nodes.set(name, { name, uid: node.uid });
    if (this.#nodes.size <= BATCH_SIZE) void this.#renewLease(node);
  }

  #scheduleRenewal(): void {
    const cycleMs = this.#gracePeriodMs / 4;
    const periodMs = Math.min(KUBELET_PERIOD_MS, cycleMs);
    const startedAt = performance.now();
    setTimeout(async () => {
      // Measured, so that the renewals missed during a stall happen at once.
      const elapsedFraction = (performance.now() - startedAt) / cycleMs;
      this.#scheduleRenewal();
      const minimumCount = this.#nodes.size > MAX_NODES_FOR_FULL_BATCHES ? 1 : BATCH_SIZE;
      const batch = [...this.#nodes.values()].slice(
        0,
        Math.max(minimumCount, Math.ceil(this.#nodes.size * elapsedFraction)),
      );
      for (const node of batch) {
        this.#nodes.delete(node.name);
        this.#nodes.set(node.name, node);
      }
      await pMap(batch, (node) => this.#renewLease(node), { concurrency: 4 });
    }, periodMs);
  }

  async #renewLease({ name, uid }: Pick<NodeRecord, 'name' | 'uid'>): Promise<void> {
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }] },
      spec: {
        holderIdentity: name,
        leaseDurationSeconds: Math.ceil(this.#gracePeriodMs / 1000),
        renewTime: new Date().toISOString().replace('Z', '000Z'),
      },
    };
    await this.#client
      .apply('leases', `${LEASES_PATH}/${name}`, lease)
      .catch((error) => logFailure(`renew the lease of ${name}`, error));
  }
}
