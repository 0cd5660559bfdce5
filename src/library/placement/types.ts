/** By resource name: millicores for `cpu`, bytes for memory and storage, and a count for `pods` and devices. */
export type ResourceAmounts = Record<string, number>;

export interface ResourceUsage {
  requested: ResourceAmounts;
  allocatable: ResourceAmounts;
}

export interface NodePlacement extends ResourceUsage {
  name: string;
  zone?: string;
  /** Its node group, or the node pool of a cloud provider. */
  group?: string;
  state: 'ready' | 'cordoned' | 'failed';
  /** It has not failed, and has a pod that is neither a DaemonSet's nor static. */
  isInUse: boolean;
}

/** A set of nodes. `requested` and `allocatable` cover only those that are `ready`. */
export interface NodeSetPlacement extends ResourceUsage {
  nodeCount: number;
  readyNodeCount: number;
  nodesInUse: number;
}

/** The top-level owner of pods, or a pod without one. */
export interface WorkloadRef {
  kind: string;
  namespace: string;
  name: string;
}

export interface WorkloadPlacement extends WorkloadRef {
  /** Absent for a DaemonSet, a single pod, and an owner that the cluster does not have. */
  desired?: number;
  /** Its pods on nodes that have not failed. */
  placed: number;
  pending: number;
  nodeCount: number;
  maxPodsPerNode: number;
  /** Its placed pods by zone. Nodes without a zone count under the empty name. */
  zones: Record<string, number>;
}

/** A pod without a node. */
export interface PendingPod {
  namespace: string;
  name: string;
  workload: WorkloadRef;
  /** The scheduler's message. */
  reason: string;
}

export interface Placement {
  total: NodeSetPlacement & { placedPodCount: number };
  zones: (NodeSetPlacement & { name: string })[];
  groups: (NodeSetPlacement & { name: string })[];
  nodes: NodePlacement[];
  workloads: WorkloadPlacement[];
  pendingPods: PendingPod[];
}
