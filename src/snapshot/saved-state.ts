import type { EtcdState } from '../etcd/state.ts';

/** The cluster that a state was saved from. */
export interface SnapshotOrigin {
  clusterId: string;
  kubeVersion: string;
  serviceSubnet: string;
  podSubnet: string;
  /** The etcd revision of the saved state. */
  revision: number;
}

/** A baseline, a checkpoint or a snapshot. */
export interface SavedState {
  origin: SnapshotOrigin;
  entries: EtcdState;
}
