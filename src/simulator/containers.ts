// The state machine of one container. Each transition follows from the stored status, the script and the time.

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { validateImageReference } from '../kube/image-reference.ts';
import { AWAITING_PROCESS_MESSAGE, type ProcessState } from '../support/replacement.ts';
import type { Outcome } from '../support/simulation.ts';
import type { Failure } from './checks/admission.ts';
import { CREATES_HINT, checkContainerConfig, listFailingProbes } from './checks/container-config.ts';
import { getMemoryLimit, MIN_MEMORY_BYTES } from './checks/sandbox.ts';
import { type Container, type ContainerStatus, formatPodName, type Termination } from './objects.ts';
import { addNormalEvent, addWarning, type PodContext } from './pod-context.ts';
import { findRestartAction } from './restart-rules.ts';
import type { Script } from './script.ts';

export const INVALID_SIMULATION = 'InvalidSimulation';

const INITIAL_BACKOFF_MS = 10_000;
/** A kubelet's back-off grows from 10 s to 5 minutes, and resets after a run of 10 minutes. */
const MAX_BACKOFF_FACTOR = 30;
const BACKOFF_RESET_MS = 600_000;

export interface ContainerOptions {
  script: Script;
  /** The outcome when the script implies none. */
  defaultOutcome: 'ready' | 'succeed' | 'fail';
  /** The termination message of the outcome `fail`. */
  failureMessage?: string;
  /** The pod waits for an init container to exit, so its outcome cannot be `ready`. */
  isInit?: boolean;
  restartPolicy: string;
  /** The scripted memory usage, in bytes. */
  memoryBytes?: number;
  /** The container keeps the resources in its status. */
  isResizePending: boolean;
  isPullInBackoff(): boolean;
}

type Exit = Pick<Termination, 'exitCode' | 'reason' | 'message'>;

export const createExit = (exitCode: number): Exit => ({ exitCode, reason: exitCode ? 'Error' : 'Completed' });

function getOutcome(container: Container, options: ContainerOptions, context: PodContext): Outcome {
  const { script, defaultOutcome, isInit, memoryBytes = 0 } = options;
  const { outcome, exitCode, runTime } = script;
  if (context.scriptError) return 'never-ready';
  if (outcome === 'image-pull-error') return outcome;
  const exceedsLimit =
    Math.max(memoryBytes, MIN_MEMORY_BYTES) > getMemoryLimit(container) ||
    memoryBytes * context.pod.spec.containers.length > getMemoryLimit(context.pod.spec);
  if (exceedsLimit && context.script.hasKubeletChecks) return 'oom';
  if (isInit && (outcome === 'ready' || outcome === 'never-ready')) return 'succeed';
  if (outcome) return outcome;
  if (exitCode || defaultOutcome === 'fail') return 'fail';
  return exitCode === undefined && runTime === undefined ? defaultOutcome : 'succeed';
}

function getExit(outcome: Outcome, exitCode: number | undefined): Exit | undefined {
  if (outcome === 'succeed') return createExit(0);
  if (outcome === 'fail' || outcome === 'crash-loop') return createExit(exitCode || 1);
  return outcome === 'oom' ? { exitCode: 137, reason: 'OOMKilled' } : undefined;
}

const shouldRestart = (container: Container, restartPolicy: string, { exitCode }: Exit): boolean =>
  !!findRestartAction(container, exitCode) ||
  restartPolicy === 'Always' ||
  (restartPolicy === 'OnFailure' && exitCode > 0);

export const createWaitingStatus = ({ name, image }: Container, reason: string, message?: string): ContainerStatus => ({
  name,
  image,
  imageID: '',
  state: { waiting: { reason, message } },
  restartCount: 0,
  ready: false,
  started: false,
});

/** Whether the resources in the spec differ from those of the running container. */
export const isResizing = ({ resources = {} }: Container, status: ContainerStatus | undefined): boolean =>
  Boolean(status?.state.running && status.resources && !isDeepStrictEqual(status.resources, resources));

const requiresRestartToResize = ({ resizePolicy, resources }: Container, { resources: current }: ContainerStatus) =>
  current &&
  resizePolicy?.some(
    ({ resourceName, restartPolicy }) =>
      restartPolicy === 'RestartContainer' &&
      (resources?.requests?.[resourceName] !== current.requests?.[resourceName] ||
        resources?.limits?.[resourceName] !== current.limits?.[resourceName]),
  );

/** Makes every transition that is due, so that a container which starts and exits at once costs one write. */
export function advanceContainer(
  container: Container,
  stored: ContainerStatus | undefined,
  options: ContainerOptions,
  context: PodContext,
): ContainerStatus {
  const { name, image } = container;
  const { script, restartPolicy, isResizePending } = options;
  const { clock } = context;
  const outcome = getOutcome(container, options, context);
  const exit = getExit(outcome, script.exitCode);
  let status = stored ?? createWaitingStatus(container, 'ContainerCreating');
  const replacement = context.findReplacement?.(name);
  if (replacement) return reflectProcess(container, status, replacement.getState(context.pod), options, context);
  if (
    status.state.running &&
    (status.image !== image || (!isResizePending && requiresRestartToResize(container, status)))
  ) {
    addNormalEvent(context, 'Killing', `Container ${name} definition changed, will be restarted`, name);
    status = markAwaitingRestart(terminateContainer(status, createExit(0), context));
  }

  for (;;) {
    const { running, terminated } = status.state;
    if (running && exit && clock.hasElapsed(running.startedAt, script.runTime ?? 0)) {
      status = terminateContainer(status, { ...exit, message: options.failureMessage }, context);
    } else if (running) {
      return updateRunningStatus(container, status, outcome, options, context);
    } else if (terminated) {
      // computeNextStatus restarts the pod.
      if (findRestartAction(container, terminated.exitCode) === 'RestartAllContainers') return status;
      if (!shouldRestart(container, restartPolicy, terminated)) {
        return { ...status, ready: Boolean(options.isInit) && terminated.exitCode === 0 };
      }
      status = markAwaitingRestart(status);
    } else {
      // A container whose script or image was fixed skips the back-off, so that a test need not wait for it.
      const exitsAgain = exit && status.image === image && shouldRestart(container, restartPolicy, exit);
      const waiting =
        (exitsAgain && checkBackoff(status, script, context)) ||
        checkStart(container, status, outcome, options, context);
      if (waiting) return { ...status, image, state: { waiting } };
      status = startContainer(container, status, context);
    }
  }
}

/** The status of a container that a local process replaces. `state` is undefined until it runs this pod's template. */
function reflectProcess(
  container: Container,
  stored: ContainerStatus,
  state: ProcessState | undefined,
  options: ContainerOptions,
  context: PodContext,
): ContainerStatus {
  let status = stored;
  if (state?.exitCode !== undefined) {
    if (!status.state.running) return status;
    const waiting = { reason: 'CrashLoopBackOff', message: 'the local process has exited, and is not restarted' };
    status = { ...status, containerID: state.containerID };
    return {
      ...markAwaitingRestart(terminateContainer(status, createExit(state.exitCode), context)),
      state: { waiting },
    };
  }
  if (!status.state.running) {
    const failure = checkStart(container, status, 'ready', options, context);
    const waiting = failure ?? (state ? undefined : { reason: 'ContainerCreating', message: AWAITING_PROCESS_MESSAGE });
    if (waiting) return { ...status, state: { waiting } };
    status = startContainer(container, status, context);
  }
  if (!state) return status;
  const { containerID, isReady, isStarted, probeFailure } = state;
  if (probeFailure) addWarning(context, { reason: 'Unhealthy', message: probeFailure }, container.name);
  const resources = container.resources ?? {};
  return {
    ...status,
    containerID,
    ready: isReady,
    started: isStarted,
    resources,
    allocatedResources: resources.requests,
  };
}

/** Terminates a container without a restart, because its pod is terminating. */
export function stopContainer(status: ContainerStatus, exit: Exit, context: PodContext): ContainerStatus {
  if (status.state.terminated) return status;
  if (status.state.running) {
    addNormalEvent(context, 'Killing', `Stopping container ${status.name}`, status.name);
    return terminateContainer(status, exit, context);
  }
  const terminated = status.lastState?.terminated ?? { exitCode: 137, reason: 'ContainerStatusUnknown' };
  return { ...status, state: { terminated } };
}

function updateRunningStatus(
  container: Container,
  status: ContainerStatus,
  outcome: Outcome,
  { isInit, isResizePending }: ContainerOptions,
  context: PodContext,
): ContainerStatus {
  const probes = context.script.hasKubeletChecks ? listFailingProbes(container) : [];
  const started = probes[0]?.type !== 'Startup';
  // The other probes do not run until the startup probe succeeds. A liveness probe's error causes no restart.
  for (const { message } of started ? probes : probes.slice(0, 1)) {
    addWarning(context, { reason: 'Unhealthy', message }, container.name);
  }
  const ready =
    !isInit && outcome !== 'never-ready' && outcome !== 'crash-loop' && probes.every(({ type }) => type === 'Liveness');
  const resources = (isResizePending && status.resources) || (container.resources ?? {});
  return { ...status, ready, started, resources, allocatedResources: resources.requests };
}

function checkBackoff(status: ContainerStatus, script: Script, context: PodContext): Failure | undefined {
  const { name, restartCount, lastState } = status;
  const { startedAt = '', finishedAt } = lastState?.terminated ?? {};
  if (!finishedAt || restartCount === 0 || Date.parse(finishedAt) - Date.parse(startedAt) >= BACKOFF_RESET_MS)
    return undefined;
  const delayMs = (script.restartDelay ?? INITIAL_BACKOFF_MS) * Math.min(2 ** (restartCount - 1), MAX_BACKOFF_FACTOR);
  if (context.clock.hasElapsed(finishedAt, delayMs)) return undefined;
  const podName = formatPodName(context.pod);
  addWarning(
    context,
    { reason: 'BackOff', message: `Back-off restarting failed container ${name} in pod ${podName}` },
    name,
  );
  const message = `back-off ${delayMs / 1000}s restarting failed container=${name} pod=${podName}`;
  return { reason: 'CrashLoopBackOff', message };
}

/** Returns the waiting state of a container that cannot start. */
function checkStart(
  container: Container,
  status: ContainerStatus,
  outcome: Outcome,
  options: ContainerOptions,
  context: PodContext,
): Failure | undefined {
  const { name, image } = container;
  const { pod, lookup, script, scriptError } = context;
  const warn = (reason: string, message: string) => addWarning(context, { reason, message }, name);
  const storedReason = status.state.waiting?.reason;
  if (scriptError) return { reason: INVALID_SIMULATION, message: scriptError };

  const imageError = script.hasKubeletChecks && validateImageReference(image);
  if (imageError) {
    const message = `Failed to apply default image tag "${image}": couldn't parse image name "${image}": ${imageError}`;
    warn('InspectFailed', message);
    warn('Failed', 'Error: InvalidImageName');
    return { reason: 'InvalidImageName', message };
  }
  if (outcome === 'image-pull-error') {
    const message = `Failed to pull image "${image}": the pod's outcome is image-pull-error`;
    if (storedReason !== 'ErrImagePull' && storedReason !== 'ImagePullBackOff') {
      addNormalEvent(context, 'Pulling', `Pulling image "${image}"`, name);
    }
    warn('Failed', message);
    if (!options.isPullInBackoff()) return { reason: 'ErrImagePull', message };
    const backoffMessage = `Back-off pulling image "${image}"`;
    if (storedReason !== 'ImagePullBackOff') addNormalEvent(context, 'BackOff', backoffMessage, name);
    return { reason: 'ImagePullBackOff', message: backoffMessage };
  }

  const error = script.hasKubeletChecks ? checkContainerConfig(pod, container, lookup) : undefined;
  const reason = 'CreateContainerConfigError';
  if (!error || storedReason !== reason) addPullEvents(container, context);
  if (!error) return undefined;
  const { message, isMissingObject } = error;
  warn('Failed', `Error: ${message}${isMissingObject ? `. ${CREATES_HINT}` : ''}`);
  return { reason, message };
}

function addPullEvents({ name, image, imagePullPolicy }: Container, context: PodContext): void {
  if (imagePullPolicy === 'Always') {
    addNormalEvent(context, 'Pulling', `Pulling image "${image}"`, name);
    addNormalEvent(context, 'Pulled', `Successfully pulled image "${image}"`, name);
  } else {
    addNormalEvent(context, 'Pulled', `Container image "${image}" already present on machine`, name);
  }
}

function startContainer({ name, image }: Container, status: ContainerStatus, context: PodContext): ContainerStatus {
  addNormalEvent(context, 'Created', `Created container: ${name}`, name);
  addNormalEvent(context, 'Started', `Started container ${name}`, name);
  return {
    ...status,
    image,
    imageID: `kubeling://${image}`,
    containerID: `kubeling://${randomUUID()}`,
    restartCount: status.restartCount + (status.lastState?.terminated ? 1 : 0),
    state: { running: { startedAt: context.clock.timestamp } },
  };
}

function terminateContainer(status: ContainerStatus, exit: Exit, { clock }: PodContext): ContainerStatus {
  const { containerID, state } = status;
  const terminated = { ...exit, startedAt: state.running?.startedAt, finishedAt: clock.timestamp, containerID };
  return { ...status, state: { terminated }, ready: false, started: false };
}

const markAwaitingRestart = (status: ContainerStatus): ContainerStatus => ({
  ...status,
  state: {},
  lastState: status.state,
});
