import type { V1ObjectMeta } from '@kubernetes/client-node';
import type { KubeObject } from '../../kube/objects.ts';
import { getLastEventTime, type HostClient } from './host.ts';
import { getWorkloadName } from './names.ts';
import { getContainerStatus } from './pods.ts';

/** The reason why a component has no running pod, as the host reports it. */
export interface PendingReason {
  summary: string;
  detail: string;
  /** How long the reason must persist to be a failure. Many reasons are transient. */
  graceMs: number;
}

/** The observed state of a component that has not started. Events are sorted newest first. */
export interface WorkloadObservation {
  workload: KubeObject;
  workloadEvents?: KubeObject[];
  pod?: KubeObject;
  podEvents?: KubeObject[];
  claim?: KubeObject;
  claimEvents?: KubeObject[];
}

const SHORT_GRACE_MS = 5_000;
const MEDIUM_GRACE_MS = 30_000;
const LONG_GRACE_MS = 90_000;

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const CONTAINER_FAILURES = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];
const SET_UP_FAILURES = ['FailedAttachVolume', 'FailedMount', 'FailedCreatePodSandBox', 'NetworkNotReady'];
const FINAL_PULL_FAILURE =
  /not found|manifest unknown|denied|unauthorized|no basic auth|invalid reference|no match for platform|refused/i;

export async function findWorkload(host: HostClient, component: string): Promise<KubeObject | undefined> {
  const name = getWorkloadName(host.id, component);
  return (await host.find('Deployment', name)) ?? host.find('StatefulSet', name);
}

export async function findPendingReason(
  host: HostClient,
  workload: KubeObject,
  pod?: KubeObject,
): Promise<PendingReason | undefined> {
  if (!pod) return derivePendingReason({ workload, workloadEvents: await host.listEvents(workload.metadata.uid) });
  const [podEvents, claim] = await Promise.all([
    host.listEvents(pod.metadata.uid),
    workload.kind === 'StatefulSet' ? host.find('PersistentVolumeClaim', `data-${pod.metadata.name}`) : undefined,
  ]);
  return derivePendingReason({
    workload,
    pod,
    podEvents,
    claim,
    claimEvents: claim && (await host.listEvents(claim.metadata.uid)),
  });
}

export function derivePendingReason(observation: WorkloadObservation): PendingReason | undefined {
  const { pod, podEvents = [] } = observation;
  if (!pod) return findCreateFailure(observation);
  if (!pod.spec.nodeName) return findVolumeFailure(observation) ?? findSchedulingFailure(pod, podEvents);
  if (pod.status.phase === 'Failed') {
    return { summary: 'its node turned its pod away', detail: pod.status.message, graceMs: SHORT_GRACE_MS };
  }
  const { reason = '', message = '' } = getContainerStatus(pod)?.state?.waiting ?? {};
  if (PULL_FAILURES.includes(reason)) {
    const detail = podEvents.find((event) => event.message?.startsWith('Failed to pull'))?.message ?? message;
    const graceMs = FINAL_PULL_FAILURE.test(detail) ? 0 : MEDIUM_GRACE_MS;
    return { summary: `the host cannot pull its image ${pod.spec.containers[0].image}`, detail, graceMs };
  }
  if (CONTAINER_FAILURES.includes(reason)) {
    return { summary: 'the host cannot make its container', detail: message, graceMs: SHORT_GRACE_MS };
  }
  const failure = podEvents.find((event) => SET_UP_FAILURES.includes(event.reason));
  const isSetUp = podEvents.some((event) => event.reason === 'Pulling' || event.reason === 'Pulled');
  if (!failure || isSetUp) return;
  return { summary: 'its node cannot set up its pod', detail: failure.message, graceMs: LONG_GRACE_MS };
}

/** A quota or an admission policy. A Deployment has it in a condition, and a StatefulSet only in events. */
function findCreateFailure({ workload, workloadEvents = [] }: WorkloadObservation): PendingReason | undefined {
  const { managedFields } = workload.metadata as unknown as V1ObjectMeta;
  const appliedAt = Date.parse(String(managedFields?.find(({ operation }) => operation === 'Apply')?.time));
  const failure =
    workload.status.conditions?.find(({ type }: { type: string }) => type === 'ReplicaFailure') ??
    workloadEvents.find((event) => event.reason === 'FailedCreate' && getLastEventTime(event) >= appliedAt);
  if (!failure) return;
  // A new namespace briefly lacks its service account and its quota status.
  const isNew = /status unknown for quota|service ?account/.test(failure.message);
  return {
    summary: 'the host refuses its pod',
    detail: failure.message,
    graceMs: isNew ? MEDIUM_GRACE_MS : SHORT_GRACE_MS,
  };
}

function findVolumeFailure({ claim, claimEvents = [] }: WorkloadObservation): PendingReason | undefined {
  // Any other event means that the claim waits for its pod to be scheduled.
  const event =
    claimEvents.find(({ reason }) => reason === 'ProvisioningFailed' || reason === 'FailedBinding') ??
    claimEvents.find(({ reason }) => reason === 'Provisioning' || reason === 'ExternalProvisioning');
  if (claim?.status.phase !== 'Pending' || !event) return;
  const isFinal = /no storage class is set|storageclass.* not found/.test(event.message);
  return {
    summary: 'the host has no volume for its data (see host.storageClass)',
    detail: event.message,
    graceMs: isFinal ? SHORT_GRACE_MS : LONG_GRACE_MS,
  };
}

function findSchedulingFailure(pod: KubeObject, events: KubeObject[]): PendingReason | undefined {
  const isScalingUp = events.some(({ reason }) => reason === 'TriggeredScaleUp' || reason === 'Nominated');
  const failure = events.find(({ reason }) => reason === 'FailedScheduling');
  if (!failure || isScalingUp || pod.status.nominatedNodeName) return;
  // An autoscaler scans every 10 s. A claim that was just bound may still be reported as unbound.
  const graceMs = /unbound|persistentvolumeclaim/i.test(failure.message) ? LONG_GRACE_MS : 15_000;
  return { summary: 'no node of the host can take its pod', detail: failure.message, graceMs };
}
