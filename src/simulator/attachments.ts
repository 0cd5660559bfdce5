// A ReadWriteOnce volume attaches to one node at a time: pkg/controller/volume/attachdetach/reconciler/reconciler.go.
import type { Failure } from './checks/admission.ts';
import type { Lookup } from './object-cache.ts';
import { getObjectKey, type Pod } from './objects.ts';

const ADVICE = 'Use ReadWriteMany, the Recreate strategy or one node, or give its CSIDriver attachRequired: false.';

interface ClaimUsers {
  /** By pod key, the node on which the pod has the volume. */
  holders: Map<string, string>;
  /** The keys of the pods that wait for it. */
  waiting: Set<string>;
}

const listClaimKeys = ({ metadata, spec }: Pod): string[] =>
  spec.volumes?.flatMap(({ persistentVolumeClaim }) =>
    persistentVolumeClaim ? `${metadata.namespace}/${persistentVolumeClaim.claimName}` : [],
  ) ?? [];

/** Returns the name of the claim's volume if it cannot be attached to two nodes. */
function findExclusiveVolume(claimKey: string, lookup: Lookup): string | undefined {
  const volumeName = lookup('persistentvolumeclaims', claimKey)?.volumeName;
  const volume = volumeName ? lookup('persistentvolumes', volumeName) : undefined;
  if (!volume?.csiDriver || volume.allowsManyNodes) return undefined;
  return lookup('csidrivers', volume.csiDriver)?.attachRequired === false ? undefined : volumeName;
}

/** Which pods have the volume of each claim. */
export class VolumeAttachments {
  readonly #usersByClaim = new Map<string, ClaimUsers>();
  readonly #claimsByPod = new Map<string, string[]>();
  readonly #onDetached: (podKey: string) => void;

  /** `onDetached` is called for a waiting pod when another pod releases its volume. */
  constructor(onDetached: (podKey: string) => void) {
    this.#onDetached = onDetached;
  }

  /** Records that the pod has its volumes. */
  assign(pod: Pod): void {
    const podKey = getObjectKey(pod);
    for (const { holders, waiting } of this.#register(pod)) {
      holders.set(podKey, pod.spec.nodeName);
      waiting.delete(podKey);
    }
  }

  /** Assigns the pod's volumes, or returns a failure for each one that another node has. */
  attach(pod: Pod, lookup: Lookup): Failure[] {
    const failures = listClaimKeys(pod).flatMap((claimKey) => {
      const holders = [...(this.#usersByClaim.get(claimKey)?.holders ?? [])];
      const names = holders.flatMap(([key, nodeName]) => (nodeName === pod.spec.nodeName ? [] : key.split('/')[1]));
      const volumeName = names.length > 0 && findExclusiveVolume(claimKey, lookup);
      if (!volumeName) return [];
      const message = `Multi-Attach error for volume "${volumeName}" Volume is already used by pod(s) ${names.join(', ')}. ${ADVICE}`;
      return { reason: 'FailedAttachVolume', message };
    });
    if (failures.length === 0) this.assign(pod);
    else for (const { waiting } of this.#register(pod)) waiting.add(getObjectKey(pod));
    return failures;
  }

  release(podKey: string): void {
    const claimKeys = this.#claimsByPod.get(podKey) ?? [];
    this.#claimsByPod.delete(podKey);
    for (const claimKey of new Set(claimKeys)) {
      const { holders, waiting } = this.#usersByClaim.get(claimKey) as ClaimUsers;
      waiting.delete(podKey);
      if (holders.delete(podKey)) for (const key of [...waiting]) this.#onDetached(key);
      if (holders.size + waiting.size === 0) this.#usersByClaim.delete(claimKey);
    }
  }

  #register(pod: Pod): ClaimUsers[] {
    const claimKeys = listClaimKeys(pod);
    if (claimKeys.length) this.#claimsByPod.set(getObjectKey(pod), claimKeys);
    return claimKeys.map((key) =>
      this.#usersByClaim.getOrInsertComputed(key, () => ({ holders: new Map(), waiting: new Set() })),
    );
  }
}
