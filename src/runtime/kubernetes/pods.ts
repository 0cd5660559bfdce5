import type { V1ContainerStatus } from '@kubernetes/client-node';
import type { KubeObject } from '../../kube/objects.ts';
import type { HostClient } from './host.ts';
import { LABELS } from './names.ts';
import { CONTAINER } from './workload.ts';

export const POLL_INTERVAL_MS = 100;

/** The cluster's pods, shared by all waits and tunnels: at most one list request per POLL_INTERVAL_MS. */
export class PodCache {
  readonly #host: HostClient;
  #latest: Promise<KubeObject[]> | undefined;
  #staleAt = 0;

  constructor(host: HostClient) {
    this.#host = host;
  }

  async list(component?: string): Promise<KubeObject[]> {
    if (!this.#latest || performance.now() > this.#staleAt) {
      this.#staleAt = Number.POSITIVE_INFINITY;
      this.#latest = this.#host.list('Pod').finally(() => {
        this.#staleAt = performance.now() + POLL_INTERVAL_MS;
      });
    }
    return (await this.#latest).filter((pod) => !component || getComponentName(pod) === component);
  }
}

export const getComponentName = (pod: KubeObject): string => pod.metadata.labels?.[LABELS.component] ?? '';

/** The host may have added containers of its own. */
export const getContainerStatus = (pod: KubeObject): V1ContainerStatus | undefined =>
  pod.status.containerStatuses?.find(({ name }: V1ContainerStatus) => name === CONTAINER);

export const getRestartCount = (pod: KubeObject): number | undefined => getContainerStatus(pod)?.restartCount;

export const isRunning = (pod: KubeObject): boolean =>
  !pod.metadata.deletionTimestamp && getContainerStatus(pod)?.state?.running !== undefined;

export const hasRun = (pod: KubeObject): boolean => getContainerStatus(pod)?.containerID !== undefined;
