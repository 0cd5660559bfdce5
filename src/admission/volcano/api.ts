import type { V1PersistentVolumeClaimSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import type { Metadata } from '../../kube/objects.ts';
import { getResourcePath, type Resource } from '../../kube/resources.ts';

const SCHEDULING = 'scheduling.volcano.sh/v1beta1';

export const JOBS: Resource = {
  apiVersion: 'batch.volcano.sh/v1alpha1',
  kind: 'Job',
  plural: 'jobs',
  namespaced: true,
  shortNames: ['vcjob', 'vj'],
};
export const POD_GROUPS: Resource = {
  apiVersion: SCHEDULING,
  kind: 'PodGroup',
  plural: 'podgroups',
  namespaced: true,
  shortNames: ['pg', 'podgroup-v1beta1'],
};
export const QUEUES: Resource = {
  apiVersion: SCHEDULING,
  kind: 'Queue',
  plural: 'queues',
  namespaced: false,
  shortNames: ['q', 'queue-v1beta1'],
};

export const DEFAULT_QUEUE = 'default';

export const getQueuePath = (name?: string): string => getResourcePath(QUEUES, undefined, name);

export interface Policy {
  event?: string;
  events?: string[];
  exitCode?: number;
  action?: string;
}

export interface Task {
  name?: string;
  replicas?: number;
  minAvailable?: number;
  maxRetry?: number;
  template?: V1PodTemplateSpec;
  policies?: Policy[];
  topologyPolicy?: string;
  dependsOn?: { name?: string[] };
}

export interface Volume {
  mountPath?: string;
  volumeClaimName?: string;
  volumeClaim?: V1PersistentVolumeClaimSpec;
}

export interface JobSpec {
  queue?: string;
  schedulerName?: string;
  minAvailable?: number;
  maxRetry?: number;
  priorityClassName?: string;
  ttlSecondsAfterFinished?: number;
  plugins?: Record<string, string[]>;
  policies?: Policy[];
  volumes?: Volume[];
  tasks?: Task[];
}

export interface Job {
  metadata: Metadata;
  spec?: JobSpec;
}

export interface PodGroup {
  metadata: Metadata;
  spec?: { queue?: string };
}

export interface Queue {
  metadata: Metadata;
  spec?: { weight?: number; reclaimable?: boolean };
  status?: { state?: string };
}
