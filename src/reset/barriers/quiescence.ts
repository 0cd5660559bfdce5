// Waits until the control plane has no work in progress.

import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { formatCommand } from '../../cluster/record.ts';
import { runsController } from '../../components/controllers.ts';
import { EtcdCache } from '../../etcd/cache.ts';
import {
  countAssignedPods,
  hasDelayedControllerWork,
  hasUnprocessedPod,
  listCertificates,
} from '../../snapshot/pending-work.ts';
import type { Endpoint } from '../../spec/component.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { getErrorMessage, indentLines } from '../../support/errors.ts';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../../support/names.ts';
import { runWithTimeout } from '../../support/wait.ts';
import { openSession, requireStore, type StoreSession } from '../store.ts';
import { countWritesInFlight } from './client-requests.ts';
import { fetchMetricSamples, type SampleSelector } from './metric-families.ts';
import { pollUntil } from './poll.ts';
import { describeSchedulerWork } from './scheduler-metrics.ts';
import { parseWorkQueueTotals } from './work-queues.ts';

/** A component that is busy for longer is stuck, or has hundreds of objects to create. A restart is faster. */
const IDLE_TIMEOUT_MS = 3000;
const MAX_POLL_INTERVAL_MS = 30;
const CASCADE_DELAY_MS = 15;

export interface BusyStatus {
  description: string;
  /** False if its metrics could not be read. */
  isResponding: boolean;
}

interface WorkSample {
  busy?: BusyStatus;
  /** The controller-manager has listed the cluster's objects. */
  hasSynced?: boolean;
  /** Changes whenever the controller-manager queues an item. */
  addCount?: number;
  writesInFlight?: number;
}

const NO_RESPONSE: BusyStatus = { description: 'it does not respond to GET /metrics', isResponding: false };

const createBusyStatus = (description: string | undefined): BusyStatus | undefined =>
  description ? { description, isResponding: true } : undefined;

/** A scrape costs the component CPU time, so a long wait polls less often. */
const sleepBeforeNextPoll = (startTime: number, signal: AbortSignal): Promise<void> =>
  sleep(Math.min((performance.now() - startTime) / 10, MAX_POLL_INTERVAL_MS), undefined, { signal });

async function sampleWork(
  { controlPlane, cache }: StoreSession,
  name: string,
  signal: AbortSignal,
): Promise<WorkSample> {
  const spec = controlPlane.getSpec(name);
  if (!spec.metrics) return { hasSynced: true };
  let metrics: SampleSelector | number;
  try {
    metrics = await fetchMetricSamples(controlPlane, name, spec.metrics, signal);
    if (typeof metrics === 'number') throw new Error(`HTTP ${metrics}`);
  } catch (error) {
    signal.throwIfAborted();
    return { busy: { description: `GET ${spec.metrics.path} failed: ${getErrorMessage(error)}`, isResponding: false } };
  }
  const writesInFlight = countWritesInFlight(metrics);
  if (name === SCHEDULER)
    return { busy: createBusyStatus(describeSchedulerWork(metrics, countAssignedPods(cache.entries))), writesInFlight };
  const { addCount, busyQueues, hasSynced } = parseWorkQueueTotals(metrics);
  return {
    busy: createBusyStatus(busyQueues.length ? `these queues have items: ${busyQueues.join(', ')}` : undefined),
    // A replica that is not the leader runs no controller.
    hasSynced: hasSynced || !runsController(spec, 'serviceAccount') || (spec.workload?.replicas ?? 1) > 1,
    addCount,
    writesInFlight,
  };
}

const listControllers = ({ controlPlane }: StoreSession): string[] =>
  [CONTROLLER_MANAGER, SCHEDULER].filter((name) => controlPlane.hasComponent(name));

/**
 * Waits until the controller-manager and the scheduler are idle, and returns those that were not within the timeout.
 * With `expectCascade`, a watch event may be on its way to empty queues, so they must stay idle for CASCADE_DELAY_MS.
 */
export async function waitForIdleComponents(
  session: StoreSession,
  { expectCascade }: { expectCascade: boolean },
): Promise<Map<string, BusyStatus>> {
  const startTime = performance.now();
  const statuses = new Map<string, BusyStatus>();
  const waitForComponent = async (name: string): Promise<void> => {
    let last: WorkSample | undefined;
    const isIdle = await pollUntil(
      `an idle ${name}`,
      { timeoutMs: IDLE_TIMEOUT_MS, signal: session.signal },
      async (signal) => {
        const previous = last;
        last = await sampleWork(session, name, signal);
        // Only here: before 1.27 a retried write counts as in flight until a restart.
        if (Number(last.writesInFlight) > 0) last.busy ??= createBusyStatus('it has writes in flight');
        if (!last.busy && (!expectCascade || last.addCount === previous?.addCount)) return true;
        await (last.busy ? sleepBeforeNextPoll(startTime, signal) : sleep(CASCADE_DELAY_MS, undefined, { signal }));
        // A pod that was bound after the last refresh would count as a deleted one.
        if (name === SCHEDULER) await session.cache.refresh(session.etcd);
        return false;
      },
    );
    if (!isIdle)
      statuses.set(
        name,
        last ? (last.busy ?? { description: 'it keeps queueing items', isResponding: true }) : NO_RESPONSE,
      );
  };
  await Promise.all(listControllers(session).map(waitForComponent));
  return statuses;
}

/** If the controller-manager is among `started`, waits until it has listed the cluster's objects. */
export async function waitForStartedComponents(session: StoreSession, started: string[]): Promise<void> {
  if (!started.includes(CONTROLLER_MANAGER)) return;
  const { name, settings } = session.controlPlane;
  const [startTime, timeoutMs] = [performance.now(), settings.timeout / 2];
  const hasSynced = await pollUntil(
    `the caches of ${CONTROLLER_MANAGER}`,
    { timeoutMs, signal: session.signal },
    async (signal) => {
      if ((await sampleWork(session, CONTROLLER_MANAGER, signal)).hasSynced) return true;
      await sleepBeforeNextPoll(startTime, signal);
      return false;
    },
  );
  if (hasSynced) return;
  const advice = `Check \`${formatCommand(name, `logs ${CONTROLLER_MANAGER}`)}\`.`;
  throw new WaitTimeoutError(
    `Component "${CONTROLLER_MANAGER}" did not sync its caches within ${timeoutMs / 1000} s. ${advice}`,
    timeoutMs,
  );
}

/** Generating an RSA key takes long enough for etcd to look idle. */
async function isIssuingCertificates({ controlPlane, cache }: StoreSession, signal: AbortSignal): Promise<boolean> {
  const certificates = controlPlane.settings.certManager === false ? [] : listCertificates(cache.entries);
  if (certificates.length === 0) return false;
  if (certificates.some(({ metadata, status }) => !status && !metadata.deletionTimestamp)) return true;
  const endpoint = controlPlane.getSpec('simulator').metrics as Endpoint;
  const { body } = await (await controlPlane.connect('simulator', endpoint)).send('GET', endpoint.path, { signal });
  return !body.includes('\nkubeling_simulator_jobs 0\n');
}

/** Refreshes the cache until the `running` components are idle. Returns the work that is pending after `timeoutMs`. */
export async function waitForQuiescence(
  session: StoreSession,
  running: Set<string>,
  timeoutMs: number,
): Promise<string[]> {
  const { etcd, cache } = session;
  await cache.refresh(etcd);
  if (!running.has(APISERVER)) return [];
  const names = listControllers(session).filter((name) => running.has(name));
  const startTime = performance.now();
  const unanswered = new Set<string>();
  let pendingWork: string[] = [];
  const describeComponent = async (name: string, signal: AbortSignal): Promise<string[]> => {
    unanswered.add(name);
    const { busy, hasSynced } = await sampleWork(session, name, signal);
    unanswered.delete(name);
    const description = busy?.description ?? (hasSynced === false && 'its caches are not synced');
    return description ? [`${name}: ${description}`] : [];
  };
  const isIdle = await pollUntil('an idle cluster', { timeoutMs, signal: session.signal }, async (signal) => {
    const work = (await Promise.all(names.map((name) => describeComponent(name, signal)))).flat();
    if (running.has('simulator') && (await isIssuingCertificates(session, signal)))
      work.push('simulator: a Certificate is being issued');
    if (await cache.refresh(etcd)) work.push('etcd: objects are being written');
    if (running.has(SCHEDULER) && running.has('simulator') && hasUnprocessedPod(cache.entries))
      work.push(`${SCHEDULER} or simulator: a Pending pod has no status`);
    if (running.has(CONTROLLER_MANAGER) && hasDelayedControllerWork(cache.entries))
      work.push(`${CONTROLLER_MANAGER}: a Job status or an EndpointSlice is not updated`);
    if (work.length === 0) return true;
    pendingWork = work;
    await sleepBeforeNextPoll(startTime, signal);
    return false;
  });
  if (isIdle) return [];
  if (pendingWork.length) return pendingWork;
  return unanswered.size
    ? [...unanswered].map((name) => `${name}: ${NO_RESPONSE.description}`)
    : ['etcd: it does not respond'];
}

/** Waits until the control plane is idle. After `timeoutMs` it throws an error that names the busy components. */
export async function waitForIdleCluster(
  controlPlane: ControlPlane,
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
): Promise<void> {
  requireStore(controlPlane);
  const createError = (pendingWork: string[]): Error =>
    new WaitTimeoutError(
      `The cluster ${controlPlane.name} was not idle within ${timeoutMs / 1000} s.\n${indentLines(pendingWork.join('\n'))}`,
      timeoutMs,
    );
  const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
  // The outer timeout ends a request to a stalled etcd. The cache is private, because this holds no lock.
  const options = {
    timeoutMs: timeoutMs + IDLE_TIMEOUT_MS,
    createError: () => createError(['etcd: it does not respond']),
    signal,
  };
  const pendingWork = await runWithTimeout(options, async (signal) =>
    waitForQuiescence({ ...(await openSession(controlPlane, signal)), cache: new EtcdCache() }, running, timeoutMs),
  );
  if (pendingWork.length) throw createError(pendingWork);
}
