// Waits until scheduling is idle. Unlike a checkpoint's wait, these cover every scheduler, and never give up silently.

import type { ControlPlane } from '../../cluster/control-plane.ts';
import { formatCommand } from '../../cluster/record.ts';
import { EtcdCache } from '../../etcd/cache.ts';
import { describeKey, getResourcePrefix } from '../../etcd/keys.ts';
import { fetchMetricSamples } from '../../reset/barriers/metric-families.ts';
import { waitForQuiescence } from '../../reset/barriers/quiescence.ts';
import { describeSchedulerWork } from '../../reset/barriers/scheduler-metrics.ts';
import { parseWorkQueueTotals } from '../../reset/barriers/work-queues.ts';
import { openSession, requireStore, type StoreSession } from '../../reset/store.ts';
import { summarizeObject, summarizePod } from '../../snapshot/stored-object.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import { APISERVER, CONTROLLER_MANAGER } from '../../support/names.ts';
import { runWithTimeout, sleepUnlessAborted } from '../../support/wait.ts';
import { listSchedulerNames, listSchedulers } from './components.ts';

const MIN_POLL_INTERVAL_MS = 10;
const MAX_POLL_INTERVAL_MS = 250;
/** After this long a wait for the controllers returns their pending work, for the message of a timeout. */
const QUIESCENCE_SLICE_MS = 3000;

/** Polls `describeWork` until it returns no line. The error of a timeout has its last lines. */
export async function waitForNoWork(
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
  describeWork: (signal: AbortSignal) => Promise<string[]>,
): Promise<void> {
  let work = ['the control plane does not respond'];
  const createError = () =>
    new WaitTimeoutError(
      `Scheduling was not idle within ${timeoutMs / 1000} s, so there is no answer. Raise --timeout if it is only slow.\n${indentLines(work.join('\n'))}`,
      timeoutMs,
    );
  const startTime = performance.now();
  await runWithTimeout({ timeoutMs, createError, signal }, async (signal) => {
    for (work = await describeWork(signal); work.length; work = await describeWork(signal)) {
      // A scrape costs the component CPU time, so a long wait polls less often.
      const intervalMs = Math.min(MIN_POLL_INTERVAL_MS + (performance.now() - startTime) / 20, MAX_POLL_INTERVAL_MS);
      await sleepUnlessAborted(intervalMs, signal);
      signal.throwIfAborted();
    }
  });
}

/** Describes the queues of the running `components`: schedulers and the controller-manager. It does not read etcd. */
export async function describeQueues(
  controlPlane: ControlPlane,
  components: ComponentSpec[],
  signal: AbortSignal,
): Promise<string[]> {
  const descriptions = components.map(async ({ name, metrics }) => {
    if (!metrics) return [];
    const samples = await fetchMetricSamples(controlPlane, name, metrics, signal);
    if (typeof samples === 'number') return `${name}: GET ${metrics.path} returned HTTP ${samples}`;
    const work =
      name === CONTROLLER_MANAGER
        ? parseWorkQueueTotals(samples).busyQueues.map((queue) => `the queue ${queue} has items`)[0]
        : describeSchedulerWork(samples, Number.POSITIVE_INFINITY);
    return work ? `${name}: ${work}` : [];
  });
  return (await Promise.all(descriptions)).flat();
}

/** Describes a cached pod that its scheduler has yet to try, or that waits for the victims of its preemption. */
export function describeUnscheduledPod({ controlPlane, cache }: StoreSession): string[] {
  const schedulerNames = listSchedulerNames(controlPlane);
  for (const [key, entry] of cache.entries) {
    const pod = getResourcePrefix(key) === 'pods' ? summarizePod(entry) : undefined;
    if (!pod || pod.spec.nodeName || pod.status.phase !== 'Pending' || !schedulerNames.has(pod.spec.schedulerName))
      continue;
    if (summarizeObject(entry).isTerminating) continue;
    if (pod.status.nominatedNodeName) return [`${describeKey(key)} waits for a preemption`];
    if (!pod.status.conditions.some(({ type }) => type === 'PodScheduled'))
      return [`${describeKey(key)} has not been tried`];
  }
  return [];
}

/** Waits until the controllers, the simulator and every scheduler are idle. Returns a private copy of etcd's keys. */
export async function waitForIdleScheduling(
  controlPlane: ControlPlane,
  options: { timeoutMs: number; signal?: AbortSignal; quietMs?: number },
): Promise<EtcdCache> {
  requireStore(controlPlane);
  const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
  const required = ['etcd', APISERVER, CONTROLLER_MANAGER, 'simulator'].filter((name) =>
    controlPlane.hasComponent(name),
  );
  const stopped = [...required, ...listSchedulers(controlPlane).map(({ name }) => name)].find(
    (name) => !running.has(name),
  );
  if (stopped) {
    throw new KubelingError(
      `Component "${stopped}" is not running, so the placement is not final. Start it with: ${formatCommand(controlPlane.name, 'start cluster')}`,
    );
  }
  const cache = new EtcdCache();
  await waitForNoWork(options, async (signal) => {
    const session = { ...(await openSession(controlPlane, signal)), cache };
    const controllerWork = await waitForQuiescence(
      session,
      running,
      Math.min(QUIESCENCE_SLICE_MS, options.timeoutMs / 2),
    );
    const work = [
      ...controllerWork,
      ...(await describeQueues(controlPlane, listSchedulers(controlPlane), signal)),
      ...describeUnscheduledPod(session),
    ];
    if (work.length) return [...new Set(work)];
    await sleepUnlessAborted(options.quietMs ?? 0, signal);
    return (await cache.refresh(session.etcd)) ? ['etcd: objects are being written'] : [];
  });
  return cache;
}
