import type { KubeObject } from '../../kube/objects.ts';
import { findCondition } from '../../kube/status.ts';
import { getController, getOwner } from './pods.ts';
import type { WorkloadRef } from './types.ts';

export const formatWorkload = ({ kind, namespace, name }: WorkloadRef): string => `${kind} ${namespace}/${name}`;

function getDesiredCount({ kind, metadata, spec, status = {} }: KubeObject): number | undefined {
  if (metadata.deletionTimestamp) return 0;
  if (kind !== 'Job') return spec.replicas;
  const { parallelism = 1, completions, suspend } = spec;
  const { succeeded = 0 } = status;
  const endConditions = ['Complete', 'Failed', 'SuccessCriteriaMet', 'FailureTarget'];
  if (suspend || endConditions.some((type) => findCondition(status, type)?.status === 'True')) return 0;
  return completions === undefined ? (succeeded ? 0 : parallelism) : Math.min(parallelism, completions - succeeded);
}

/** Resolves the owners of pods. */
export class WorkloadIndex {
  readonly #byUid: Map<string | undefined, KubeObject>;

  constructor(workloads: KubeObject[]) {
    this.#byUid = new Map(workloads.map((workload) => [workload.metadata.uid, workload]));
  }

  /** Returns the controller of `object`, if the cluster has it and it is of a built-in kind. */
  getParent(object: KubeObject): KubeObject | undefined {
    return this.#byUid.get(getController(object)?.uid);
  }

  getWorkload(object: KubeObject): WorkloadRef {
    const { namespace = '' } = object.metadata;
    // No chain of built-in owners is longer than a pod, its ReplicaSet and their Deployment.
    const parent = this.getParent(object) ?? object;
    const top = this.getParent(parent) ?? parent;
    const owner = getOwner(top);
    // A static pod's owner is its node.
    const { kind, name } = owner && owner.kind !== 'Node' ? owner : { kind: top.kind, name: top.metadata.name };
    return { kind, namespace, name };
  }

  /** Yields the replica count of each object that no other one here controls. */
  *listDesiredCounts(): Generator<[WorkloadRef, number]> {
    for (const workload of this.#byUid.values()) {
      const count = this.getParent(workload) ? undefined : getDesiredCount(workload);
      if (count !== undefined) yield [this.getWorkload(workload), count];
    }
  }
}
