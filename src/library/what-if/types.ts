import type { ManifestInput } from '../../kube/manifests.ts';
import type { PlacementOptions } from '../placement/get-placement.ts';
import type { Placement, WorkloadRef } from '../placement/types.ts';

/** A label selector, as text or as labels that must all match. */
export type NodeLabelSelector = string | Record<string, string>;

export interface WhatIfOptions extends PlacementOptions {
  /** Cordons these nodes and evicts their pods, as far as disruption budgets allow. A list is a union. */
  drain?: NodeLabelSelector | NodeLabelSelector[];
  /** Makes these nodes unreachable. A list is a union. */
  fail?: NodeLabelSelector | NodeLabelSelector[];
  apply?: ManifestInput;
  /** KubeSchedulerConfigurations, as paths or inline. Each one schedules all movable pods again, in a scenario of its own. */
  schedulerConfigs?: (string | object)[];
  /** Searches for the smallest count of these nodes with which everything fits. */
  fewestNodes?: NodeLabelSelector;
  /** How many times each scenario runs. Default: 1. */
  rounds?: number;
  /** Receives the description of each trial when it starts. */
  onTrial?(description: string): void;
}

export interface ReplicaLoss extends WorkloadRef {
  before: number;
  after: number;
  /** Its replica count, or without one the number of pods before. */
  desired: number;
}

export interface MovedPod {
  namespace: string;
  name: string;
  from: string;
  to: string;
}

export interface BlockingBudget {
  namespace: string;
  name: string;
  /** The pods that could not be evicted. */
  pods: string[];
  reason: string;
}

export interface StrandedVolume {
  volume: string;
  namespace: string;
  claim: string;
  pod: string;
  /** The values of its node affinity, such as a zone. */
  topology: string[];
}

/** The result of one run of a scenario. */
export interface Outcome {
  /** No pod is Pending, and `losses`, `blockingBudgets` and `problems` are empty. */
  fits: boolean;
  after: Placement;
  losses: ReplicaLoss[];
  movedPods: MovedPod[];
  blockingBudgets: BlockingBudget[];
  strandedVolumes: StrandedVolume[];
  /** Rollouts that cannot finish, and nodes that are overcommitted. */
  problems: string[];
  /** What the answer assumes. */
  notes: string[];
  /** With `fewestNodes`: the pool's current size, and the smallest that fits, which is absent if none does. */
  pool?: { currentCount: number; fewestCount?: number };
}

export interface Range {
  min: number;
  max: number;
}

/** The worst round of a scenario, and the ranges over all rounds. */
export interface Scenario extends Outcome {
  /** `after`, or the name of its scheduler config. */
  name: string;
  rounds: {
    count: number;
    fitCount: number;
    nodesInUse: Range;
    pendingPods: Range;
    movedPods: Range;
    fewestNodes?: Range;
  };
}

export interface WhatIfReport {
  /** Everything fits in every round of every scenario. */
  fits: boolean;
  /** The changes, in words. */
  description: string;
  before: Placement;
  scenarios: Scenario[];
}
