// Waits for the pods of real nodes.
import type { KubeObject } from '../../kube/objects.ts';
import { findCondition, isReady, listContainerStatuses } from '../../kube/status.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { appendErrorMessage, indentLines } from '../../support/errors.ts';
import { waitUntil } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { listNodeSpecs } from './commands.ts';
import { listNodePods } from './node-objects.ts';

const POLL_INTERVAL_MS = 100;
const STARTING_REASONS = ['ContainerCreating', 'PodInitializing'];

/** An ephemeral container has no part in a pod's health. */
const listRegularStatuses = ({ status }: KubeObject): KubeObject[] =>
  listContainerStatuses({ ...status, ephemeralContainerStatuses: undefined });

export const areContainersReady = ({ status }: KubeObject): boolean =>
  findCondition(status, 'ContainersReady')?.status === 'True';

/** Ready, which its Services require. A readiness gate is ignored, because its controller may run only in a test. */
export const isPodServing = (pod: KubeObject): boolean =>
  pod.spec.readinessGates?.length ? areContainersReady(pod) : isReady(pod.status);

/** A container has crashed, or waits for something other than its start, such as a missing image. */
export const isPodFailing = (pod: KubeObject): boolean =>
  listRegularStatuses(pod).some(
    ({ state: { waiting }, restartCount }) =>
      restartCount > 0 || (waiting && !STARTING_REASONS.includes(waiting.reason)),
  );

export function describePod(pod: KubeObject): string {
  const reasons = listRegularStatuses(pod).flatMap(({ state }) => (state.waiting ?? state.terminated)?.reason ?? []);
  return `pod ${pod.metadata.namespace}/${pod.metadata.name} is ${pod.status.phase} (${reasons.join(', ') || 'not ready'})`;
}

export async function listRealPods(controlPlane: ControlPlane, signal: AbortSignal): Promise<KubeObject[]> {
  const api = await controlPlane.getApiClient();
  return (await Promise.all(listNodeSpecs(controlPlane).map(({ name }) => listNodePods(api, name, signal)))).flat();
}

/** Resolves when `isDone` accepts every pod. If `signal` aborts with a timeout, the error lists the others. */
export async function waitForPods(
  controlPlane: ControlPlane,
  isDone: (pod: KubeObject) => boolean,
  signal: AbortSignal,
): Promise<void> {
  let pending: KubeObject[] = [];
  const areAllDone = async () => {
    pending = (await listRealPods(controlPlane, signal)).filter((pod) => !isDone(pod));
    return pending.length === 0;
  };
  try {
    await waitUntil(areAllDone, { signal, intervalMs: POLL_INTERVAL_MS });
  } catch (error) {
    if (signal.reason instanceof WaitTimeoutError)
      appendErrorMessage(signal.reason, indentLines(pending.map(describePod).join('\n')));
    throw error;
  }
}
