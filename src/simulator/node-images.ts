import { normalizeImageReference } from '../kube/image-reference.ts';
import { NODES_PATH } from '../support/simulation.ts';
import type { SimulatorClient } from './client.ts';
import type { Node } from './objects.ts';
import type { WorkQueue } from './queue.ts';

/** A kubelet's default for `nodeStatusMaxImages`. */
const MAX_IMAGE_COUNT = 50;

const compareNames = (left: { names?: string[] }, right: { names?: string[] }): number =>
  String(left.names) < String(right.names) ? -1 : 1;

/** Adds the images of started containers to `status.images` of their nodes. */
export class NodeImageReporter {
  readonly #client: SimulatorClient;
  readonly #queue: WorkQueue;
  /** By node name, the images that are not yet reported. */
  readonly #pendingImages = new Map<string, Set<string>>();

  constructor(client: SimulatorClient, queue: WorkQueue) {
    this.#client = client;
    this.#queue = queue;
  }

  /** The write is not delayed, or it could follow a checkpoint or a reset that has found the cluster idle. */
  addImage(nodeName: string, image: string): void {
    this.#pendingImages.getOrInsertComputed(nodeName, () => new Set()).add(image);
    this.#queue.add(`${NODES_PATH}/${nodeName}/status`, async (node: Node) => {
      const images = new Set(this.#pendingImages.get(nodeName));
      await this.#reportImages(node, images);
      for (const reported of images) this.#pendingImages.get(nodeName)?.delete(reported);
    });
  }

  reset(): void {
    this.#pendingImages.clear();
  }

  /** The sizes are unknown and omitted, so the scheduler's ImageLocality score stays 0. */
  async #reportImages(node: Node, images: Set<string>): Promise<void> {
    const stored = node.status.images ?? [];
    const storedNames = new Set(stored.flatMap(({ names = [] }) => names));
    const addedNames = new Set(images.values().map(normalizeImageReference)).difference(storedNames);
    if (addedNames.size === 0) return;
    const added = [...addedNames].map((name) => ({ names: [name] }));
    const status = { ...node.status, images: [...stored, ...added].slice(-MAX_IMAGE_COUNT).sort(compareNames) };
    await this.#client.write('nodes/status', 'PUT', `${NODES_PATH}/${node.metadata.name}/status`, { ...node, status });
  }
}
