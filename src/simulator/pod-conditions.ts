// The conditions that a kubelet owns: pkg/kubelet/status/generate.go.

import { type Condition, findCondition, isFinished } from '../kube/status.ts';
import type { Failure } from './checks/admission.ts';
import { type Container, type ContainerStatus, hasStarted, isSidecar, type Pod, type PodStatus } from './objects.ts';
import type { PodContext } from './pod-context.ts';

type ConditionState = Pick<Condition, 'status' | 'reason' | 'message'>;

const TRUE: ConditionState = { status: 'True' };
const FALSE: ConditionState = { status: 'False' };
const RESIZE_PENDING = 'PodResizePending';
/** The first release with the condition PodReadyToStartContainers. */
const SANDBOX_CONDITION_MINOR_VERSION = 29;

/** Whether the containers after this init container may start. */
export const hasInitialized = (container: Container, status: ContainerStatus | undefined): boolean =>
  isSidecar(container) ? Boolean(status?.state.running && status.started) : status?.state.terminated?.exitCode === 0;

/** Returns the kubelet's conditions, followed by those of other clients. The container statuses are in spec order. */
export function buildPodConditions(
  status: PodStatus,
  { hasSandbox, resizeFailure }: { hasSandbox: boolean; resizeFailure?: Failure },
  { pod, clock, minorVersion }: PodContext,
): Condition[] {
  const containersReady = computeContainersReady(pod, status);
  const states: Record<string, ConditionState> = {
    ...(resizeFailure && { [RESIZE_PENDING]: { ...TRUE, ...resizeFailure } }),
    ...(minorVersion >= SANDBOX_CONDITION_MINOR_VERSION && { PodReadyToStartContainers: hasSandbox ? TRUE : FALSE }),
    Initialized: computeInitialized(pod, status),
    Ready: containersReady === TRUE ? computeReadinessGates(pod) : containersReady,
    ContainersReady: containersReady,
    PodScheduled: TRUE,
  };
  const owned = Object.entries(states).map(([type, state]) => {
    const stored = findCondition(pod.status, type);
    const lastTransitionTime = stored?.status === state.status ? stored.lastTransitionTime : clock.timestamp;
    return { type, ...state, lastTransitionTime, observedGeneration: pod.metadata.generation };
  });
  const others = pod.status.conditions?.filter(({ type }) => !Object.hasOwn(states, type) && type !== RESIZE_PENDING);
  return [...owned, ...(others ?? [])];
}

const formatNames = (containers: { name: string }[]) => `[${containers.map(({ name }) => name).join(' ')}]`;

function computeInitialized({ spec }: Pod, status: PodStatus): ConditionState {
  if (status.phase === 'Succeeded') return { status: 'True', reason: 'PodCompleted' };
  const incomplete = spec.initContainers?.filter(
    (container, index) => !hasInitialized(container, status.initContainerStatuses?.[index]),
  );
  if (!incomplete?.length || status.containerStatuses?.some(hasStarted)) return TRUE;
  const message = `containers with incomplete status: ${formatNames(incomplete)}`;
  return { status: 'False', reason: 'ContainersNotInitialized', message };
}

function computeContainersReady({ spec }: Pod, status: PodStatus): ConditionState {
  if (isFinished(status)) return { status: 'False', reason: status.phase === 'Failed' ? 'PodFailed' : 'PodCompleted' };
  const sidecars = status.initContainerStatuses?.filter((_, index) =>
    isSidecar(spec.initContainers?.[index] as Container),
  );
  const unready = [...(sidecars ?? []), ...(status.containerStatuses ?? [])].filter(({ ready }) => !ready);
  if (unready.length === 0) return TRUE;
  return {
    status: 'False',
    reason: 'ContainersNotReady',
    message: `containers with unready status: ${formatNames(unready)}`,
  };
}

function computeReadinessGates(pod: Pod): ConditionState {
  const messages = pod.spec.readinessGates?.flatMap(({ conditionType }) => {
    const status = findCondition(pod.status, conditionType)?.status;
    if (status === undefined) return `corresponding condition of pod readiness gate "${conditionType}" does not exist.`;
    return status === 'True' ? [] : `the status of pod readiness gate "${conditionType}" is not "True", but ${status}`;
  });
  return messages?.length ? { status: 'False', reason: 'ReadinessGatesNotReady', message: messages.join(', ') } : TRUE;
}
