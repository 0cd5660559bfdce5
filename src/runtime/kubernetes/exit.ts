import type { V1ContainerStateTerminated } from '@kubernetes/client-node';
import type { ComponentExit } from '../../spec/runtime.ts';
import { waitUntil } from '../../support/wait.ts';
import type { HostConnection } from './connection.ts';
import { findPendingReason, findWorkload } from './pending-reason.ts';
import { getContainerStatus, getRestartCount, isRunning, POLL_INTERVAL_MS } from './pods.ts';

const EVENTS_MS = 1000;
/** A wait sends many requests, and a failed one does not indicate a component failure. */
const OUTAGE_MS = 30_000;

/**
 * Waits until a component has exited or cannot start, and returns the cause. A pod that the host replaces is neither.
 */
export function waitForComponentExit(
  { host, pods }: HostConnection,
  component: string,
  signal: AbortSignal,
  { includeEarlierRestarts }: { includeEarlierRestarts: boolean },
): Promise<ComponentExit> {
  let restartsBefore: Map<string | undefined, number | undefined> | undefined = includeEarlierRestarts
    ? new Map()
    : undefined;
  let polledAt = performance.now();
  const firstSeen = new Map<string, number>();

  const poll = async (): Promise<ComponentExit | undefined> => {
    const present = (await pods.list(component)).filter(({ metadata }) => !metadata.deletionTimestamp);
    restartsBefore ??= new Map(present.filter(isRunning).map((pod) => [pod.metadata.uid, getRestartCount(pod)]));
    for (const pod of present) {
      const { state, lastState } = getContainerStatus(pod) ?? {};
      const isEarlierRestart = isRunning(pod) && getRestartCount(pod) === restartsBefore.get(pod.metadata.uid);
      const termination = state?.terminated ?? (isEarlierRestart ? undefined : lastState?.terminated);
      if (termination && pod.status.phase !== 'Failed') return toComponentExit(termination);
    }
    if (present.some(isRunning) || performance.now() - polledAt < EVENTS_MS) return;

    polledAt = performance.now();
    const workload = await findWorkload(host, component);
    if (!workload?.spec.replicas) return { reason: 'was stopped' };
    const pendingReason = await findPendingReason(host, workload, present[0]);
    if (!pendingReason) return;
    const since = firstSeen.get(pendingReason.summary) ?? polledAt;
    firstSeen.set(pendingReason.summary, since);
    if (polledAt - since < pendingReason.graceMs) return;
    return { reason: `could not run, because ${pendingReason.summary}`, detail: pendingReason.detail };
  };
  let lastResponseTime = performance.now();
  const pollDuringOutage = async () => {
    try {
      const exit = await poll();
      lastResponseTime = performance.now();
      return exit;
    } catch (error) {
      if (performance.now() - lastResponseTime > OUTAGE_MS) throw error;
    }
  };
  return waitUntil(pollDuringOutage, { signal, intervalMs: POLL_INTERVAL_MS });
}

function toComponentExit({ exitCode, reason, message }: V1ContainerStateTerminated): ComponentExit {
  if (reason === 'OOMKilled') return { exitCode, reason: 'was killed for using more memory than its limit' };
  return reason === 'StartError' ? { reason: `could not be run (${message})` } : { exitCode };
}
