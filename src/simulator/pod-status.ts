import { isDeepStrictEqual } from 'node:util';
import { type Condition, findCondition, isFinished, listContainerStatuses } from '../kube/status.ts';
import { PROCESS_ID_PREFIX } from '../support/replacement.ts';
import type { Failure } from './checks/admission.ts';
import { checkSandbox } from './checks/sandbox.ts';
import { checkVolumes } from './checks/volumes.ts';
import type { Clock } from './clock.ts';
import {
  advanceContainer,
  type ContainerOptions,
  createExit,
  createWaitingStatus,
  INVALID_SIMULATION,
  isResizing,
  stopContainer,
} from './containers.ts';
import { HELM_TEST_MESSAGE, isHelmHook, isHelmTestPod } from './helm.ts';
import {
  type Container,
  type ContainerStatus,
  findContainerStatus,
  hasStarted,
  isSidecar,
  listContainers,
  type Pod,
  type PodStatus,
} from './objects.ts';
import { buildPodConditions, hasInitialized } from './pod-conditions.ts';
import { addNormalEvent, addWarning, type PodContext } from './pod-context.ts';
import { isAwaitingPodRestart, markAwaitingPodRestart, shouldRestartAllContainers } from './restart-rules.ts';

const PULL_ATTEMPT_MS = 1000;
const RESIZE_RETRY_MS = 1000;
const SIGTERM_EXIT_CODE = 143;
const DEADLINE_MESSAGE = 'Pod was active on the node longer than the specified deadline';

/** Returns the status that a kubelet would report now for an admitted pod that has not finished. */
export function computeNextStatus(context: PodContext): PodStatus {
  const { pod, clock, hostIPs, scriptError } = context;
  const { metadata, spec } = pod;
  const startTime = pod.status.startTime ?? clock.timestamp;
  const status: PodStatus = {
    ...pod.status,
    observedGeneration: metadata.generation,
    startTime,
    hostIP: hostIPs[0],
    hostIPs: hostIPs.map((ip) => ({ ip })),
  };
  if (spec.hostNetwork) setPodIPs(status, hostIPs);

  if (metadata.deletionTimestamp) {
    status.containerStatuses = spec.containers.map(
      (container) =>
        findContainerStatus(pod.status, container.name) ?? createWaitingStatus(container, 'ContainerCreating'),
    );
    // A kubelet does not update the conditions of a pod that is deleted before any container has started.
    const isUnstarted = !listContainerStatuses(status).some(hasStarted);
    stopContainers(status, context);
    status.phase = status.containerStatuses.every(hasSucceeded) ? 'Succeeded' : 'Failed';
    if (!isUnstarted) status.conditions = buildPodConditions(status, { hasSandbox: false }, context);
    return sortContainerStatuses(status);
  }

  if (scriptError) addWarning(context, { reason: INVALID_SIMULATION, message: scriptError });
  const hasSandbox = createSandbox(status, context);
  const resizeFailure = checkPendingResize(context);
  runContainers(status, { startTime, hasSandbox, isResizePending: resizeFailure !== undefined }, context);
  if (shouldRestartAllContainers(pod, status))
    mapContainerStatuses(status, (each) => markAwaitingPodRestart(each, clock.timestamp));
  status.phase = computePhase(status);
  if (isFinished(status)) {
    mapContainerStatuses(status, (each) => (hasStarted(each) ? stopContainer(each, createExit(0), context) : each));
  } else if (spec.activeDeadlineSeconds && clock.hasElapsed(startTime, spec.activeDeadlineSeconds * 1000)) {
    addNormalEvent(context, 'DeadlineExceeded', DEADLINE_MESSAGE);
    stopContainers(status, context);
    Object.assign(status, { phase: 'Failed', reason: 'DeadlineExceeded', message: DEADLINE_MESSAGE });
  }
  status.conditions = buildPodConditions(
    status,
    isFinished(status) ? { hasSandbox: false } : { hasSandbox, resizeFailure },
    context,
  );
  return sortContainerStatuses(status);
}

export const computeRejectedStatus = (
  { metadata, status }: Pod,
  { reason, message }: Failure,
  clock: Clock,
): PodStatus => ({
  ...status,
  phase: 'Failed',
  reason,
  message: `Pod was rejected: ${message}`,
  observedGeneration: metadata.generation,
  startTime: clock.timestamp,
  conditions: undefined,
});

/** Returns the status that the node lifecycle controller writes for a pod on an unreachable node. */
export function computeUnreachableStatus({ status }: Pod, clock: Clock): PodStatus {
  const markUnready = (condition: Condition) =>
    condition.type === 'Ready' && condition.status === 'True'
      ? { ...condition, status: 'False', lastTransitionTime: clock.timestamp }
      : condition;
  return { ...status, conditions: status.conditions?.map(markUnready) };
}

function setPodIPs(status: PodStatus, addresses: string[]): void {
  status.podIP = addresses[0];
  status.podIPs = addresses.map((ip) => ({ ip }));
}

export const hasSandboxInStatus = ({ spec, status }: Pod): boolean =>
  spec.hostNetwork ? listContainerStatuses(status).some(hasStarted) : !!status.podIP;

/** Mounts the volumes and assigns the pod's addresses. Returns whether the pod has a sandbox. */
function createSandbox(status: PodStatus, context: PodContext): boolean {
  const { pod, script } = context;
  if (hasSandboxInStatus(pod)) return true;
  const failures = script.hasKubeletChecks ? checkVolumes(context) : [];
  if (failures.length === 0 && script.hasKubeletChecks) failures.push(...context.attachVolumes());
  if (failures.length === 0 && script.hasKubeletChecks) {
    warnOfMissingPullSecrets(context);
    const failure = checkSandbox(pod);
    if (failure) failures.push(failure);
  }
  if (failures.length === 0 && !pod.spec.hostNetwork) {
    const addresses = context.getPodIPs();
    if (Array.isArray(addresses)) setPodIPs(status, addresses);
    else failures.push(addresses);
  }
  for (const failure of failures) addWarning(context, failure);
  return failures.length === 0;
}

function warnOfMissingPullSecrets(context: PodContext): void {
  const { metadata, spec } = context.pod;
  const names = spec.imagePullSecrets?.flatMap(({ name }) =>
    name && !context.lookup('secrets', `${metadata.namespace}/${name}`) ? name : [],
  );
  if (!names?.length) return;
  const message = `Unable to retrieve some image pull secrets (${names.join(', ')}); attempting to pull the image may not succeed.`;
  addWarning(context, { reason: 'FailedToRetrieveImagePullSecret', message });
}

function checkPendingResize(context: PodContext): Failure | undefined {
  const { pod, script, clock } = context;
  // Before Kubernetes 1.33 a pod has no generation.
  if (pod.metadata.generation === 1) return undefined;
  if (!listContainers(pod).some((container) => isResizing(container, findContainerStatus(pod.status, container.name))))
    return undefined;
  const failure = script.hasKubeletChecks ? context.checkResize() : undefined;
  if (!failure) addNormalEvent(context, 'ResizeCompleted', 'Pod resize completed');
  else if (failure.reason === 'Deferred') clock.scheduleSync(RESIZE_RETRY_MS);
  return failure;
}

function runContainers(
  status: PodStatus,
  { startTime, hasSandbox, isResizePending }: { startTime: string; hasSandbox: boolean; isResizePending: boolean },
  context: PodContext,
): void {
  const { pod, script, clock } = context;
  const { spec, metadata } = pod;
  const startDelay = script.podScript.startDelay ?? 0;
  const isPullInBackoff = () => clock.hasElapsed(startTime, startDelay + PULL_ATTEMPT_MS);
  const isInitialized = pod.status.containerStatuses?.some((each) => hasStarted(each) && !isAwaitingPodRestart(each));
  const hasAnyStarted = isInitialized || pod.status.initContainerStatuses?.some(hasStarted);
  let isBlocked = !hasSandbox || !(hasAnyStarted || clock.hasElapsed(startTime, startDelay));

  const runContainer = (
    container: Container,
    options: Omit<ContainerOptions, 'script' | 'isPullInBackoff' | 'isResizePending'>,
  ) => {
    const stored = findContainerStatus(pod.status, container.name);
    if (isBlocked && stored && isAwaitingPodRestart(stored)) return stored;
    if (isBlocked && !(stored && hasStarted(stored))) {
      return createWaitingStatus(container, spec.initContainers ? 'PodInitializing' : 'ContainerCreating');
    }
    const containerScript = script.getContainerScript(container);
    return advanceContainer(
      container,
      stored,
      { script: containerScript, isPullInBackoff, isResizePending, ...options },
      context,
    );
  };

  status.initContainerStatuses = spec.initContainers?.map((container) => {
    const restartPolicy = container.restartPolicy ?? (spec.restartPolicy === 'Never' ? 'Never' : 'OnFailure');
    const isInit = !isSidecar(container);
    const next = runContainer(container, { defaultOutcome: isInit ? 'succeed' : 'ready', isInit, restartPolicy });
    isBlocked ||= !isInitialized && !hasInitialized(container, next);
    return next;
  });
  const isTask =
    (isHelmHook(pod) || metadata.ownerReferences?.some(({ kind }) => kind === 'Job')) &&
    spec.restartPolicy !== 'Always';
  status.containerStatuses = spec.containers.map((container) => {
    const { outcome, exitCode } = script.getContainerScript(container);
    // Helm waits for a test to finish, and a test that did not run must not pass.
    if ((outcome ?? exitCode) === undefined && isHelmTestPod(pod, context.lookup))
      return runContainer(container, {
        defaultOutcome: 'fail',
        failureMessage: HELM_TEST_MESSAGE,
        restartPolicy: 'Never',
      });
    return runContainer(container, {
      defaultOutcome: isTask ? 'succeed' : 'ready',
      restartPolicy: container.restartPolicy ?? spec.restartPolicy,
      memoryBytes: script.podScript.memory ? script.getUsage().memory / spec.containers.length : undefined,
    });
  });
  status.ephemeralContainerStatuses = spec.ephemeralContainers?.map((container) => ({
    ...runContainer(container, { defaultOutcome: 'ready', restartPolicy: 'Never' }),
    ready: false,
    started: undefined,
  }));
}

function mapContainerStatuses(status: PodStatus, map: (container: ContainerStatus) => ContainerStatus): void {
  status.initContainerStatuses = status.initContainerStatuses?.map(map);
  status.containerStatuses = status.containerStatuses?.map(map);
  status.ephemeralContainerStatuses = status.ephemeralContainerStatuses?.map(map);
}

/** A server handles SIGTERM and exits with 0. A task that is interrupted has not succeeded. */
function stopContainers(status: PodStatus, context: PodContext): void {
  const exit = createExit(context.pod.spec.restartPolicy === 'Always' ? 0 : SIGTERM_EXIT_CODE);
  mapContainerStatuses(status, (container) => stopContainer(container, exit, context));
}

/** A kubelet sorts all but the init containers by name. */
function sortContainerStatuses(status: PodStatus): PodStatus {
  const compareNames = (left: ContainerStatus, right: ContainerStatus) => (left.name < right.name ? -1 : 1);
  status.containerStatuses?.sort(compareNames);
  status.ephemeralContainerStatuses?.sort(compareNames);
  return status;
}

const hasSucceeded = ({ state }: ContainerStatus) => state.terminated?.exitCode === 0;

/** A container is left `terminated` only when no restart is due. */
function computePhase({ initContainerStatuses = [], containerStatuses = [] }: PodStatus): string {
  if (initContainerStatuses.some(({ state }) => state.terminated?.exitCode)) return 'Failed';
  if (containerStatuses.every(({ state }) => state.terminated)) {
    return containerStatuses.every(hasSucceeded) ? 'Succeeded' : 'Failed';
  }
  return containerStatuses.every(hasStarted) ? 'Running' : 'Pending';
}

/**
 * Whether a new status needs a write. Fields that the apiserver drops, depending on its version and gates, count only
 * when the stored status has them. Otherwise every sync would write.
 */
export function hasStatusChanged(stored: PodStatus, next: PodStatus): boolean {
  return (
    stored.phase !== next.phase ||
    stored.podIP !== next.podIP ||
    stored.hostIP !== next.hostIP ||
    (stored.observedGeneration !== undefined && stored.observedGeneration !== next.observedGeneration) ||
    stored.conditions?.length !== next.conditions?.length ||
    (next.conditions ?? []).some((condition) =>
      hasConditionChanged(findCondition(stored, condition.type), condition),
    ) ||
    haveContainersChanged(stored.containerStatuses, next.containerStatuses) ||
    haveContainersChanged(stored.initContainerStatuses, next.initContainerStatuses) ||
    haveContainersChanged(stored.ephemeralContainerStatuses, next.ephemeralContainerStatuses)
  );
}

const hasConditionChanged = (stored: Condition | undefined, next: Condition) =>
  stored?.status !== next.status || stored.reason !== next.reason || stored.message !== next.message;

const haveContainersChanged = (storedList: ContainerStatus[] = [], nextList: ContainerStatus[] = []) =>
  nextList.some((next, index) => {
    const stored = storedList[index];
    return (
      stored?.name !== next.name ||
      stored.ready !== next.ready ||
      (next.containerID?.startsWith(PROCESS_ID_PREFIX) && stored.containerID !== next.containerID) ||
      (stored.started !== undefined && stored.started !== next.started) ||
      stored.restartCount !== next.restartCount ||
      stored.image !== next.image ||
      stored.state.waiting?.reason !== next.state.waiting?.reason ||
      stored.state.waiting?.message !== next.state.waiting?.message ||
      stored.state.terminated?.exitCode !== next.state.terminated?.exitCode ||
      (stored.resources !== undefined && !isDeepStrictEqual(stored.resources, next.resources))
    );
  });
