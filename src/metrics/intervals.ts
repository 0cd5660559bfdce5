import type { Histogram } from './histogram.ts';
import { type Count, NO_COUNT, type Requests, type Summary, selectDeepestQueues } from './summary.ts';

/** The metrics of one interval of a recording. */
export interface Interval extends Summary {
  /** Seconds from the start of the recording to its end. */
  end: number;
  seconds: number;
}

/**
 * Merges two adjacent intervals. Counts and latencies are summed. Memory, queue depth and pending pods keep their
 * maximum, and the other gauges their last value.
 */
export function joinIntervals(a: Interval, b: Interval): Interval {
  const seconds = a.seconds + b.seconds;
  const computeAverage = (x = 0, y = 0) => (seconds ? (x * a.seconds + y * b.seconds) / seconds : 0);
  const mergeCounts = (x = NO_COUNT, y = NO_COUNT): Count => ({
    total: x.total + y.total,
    perSecond: computeAverage(x.perSecond, y.perSecond),
  });
  const mergeRequests = (x?: Requests, y?: Requests): Requests => ({
    requests: mergeCounts(x?.requests, y?.requests),
    clientErrors: mergeCounts(x?.clientErrors, y?.clientErrors),
    serverErrors: mergeCounts(x?.serverErrors, y?.serverErrors),
    latency: mergeLatencies(x?.latency, y?.latency) as Histogram,
  });
  const [first, second] = [a.scheduling, b.scheduling];
  return {
    end: b.end,
    seconds,
    components: mergeByKey(a.components, b.components, (x, y) => ({
      problem: y?.problem ?? x?.problem,
      cpuCores: (x?.cpuCores ?? y?.cpuCores) === undefined ? undefined : computeAverage(x?.cpuCores, y?.cpuCores),
      memoryBytes: mergeOptional(x?.memoryBytes, y?.memoryBytes, Math.max),
      uptimeSeconds: y?.uptimeSeconds,
    })),
    api: (a.api ?? b.api) && {
      all: mergeRequests(a.api?.all, b.api?.all),
      verbs: mergeByKey(a.api?.verbs, b.api?.verbs, mergeRequests),
    },
    scheduling: (first ?? second) && {
      scheduled: mergeCounts(first?.scheduled, second?.scheduled),
      failedAttempts: mergeCounts(first?.failedAttempts, second?.failedAttempts),
      pending: Math.max(first?.pending ?? 0, second?.pending ?? 0),
      podLatency: mergeLatencies(first?.podLatency, second?.podLatency) as Histogram,
      attemptLatency: mergeLatencies(first?.attemptLatency, second?.attemptLatency) as Histogram,
    },
    pods: b.pods ?? a.pods,
    queues: selectDeepestQueues(
      Object.entries(
        mergeByKey(a.queues, b.queues, (x, y) => ({
          depth: Math.max(x?.depth ?? 0, y?.depth ?? 0),
          adds: mergeCounts(x?.adds, y?.adds),
        })),
      ),
    ),
    etcd: {
      sizeBytes: b.etcd.sizeBytes ?? a.etcd.sizeBytes,
      keys: b.etcd.keys ?? a.etcd.keys,
      requestLatency: mergeLatencies(a.etcd.requestLatency, b.etcd.requestLatency),
      fsyncLatency: mergeLatencies(a.etcd.fsyncLatency, b.etcd.fsyncLatency),
    },
  };
}

const mergeOptional = <T>(x: T | undefined, y: T | undefined, both: (x: T, y: T) => T) =>
  x === undefined || y === undefined ? (x ?? y) : both(x, y);

const mergeLatencies = (x?: Histogram, y?: Histogram) => mergeOptional(x, y, (one, other) => one.plus(other));

function mergeByKey<T>(
  a: Record<string, T> = {},
  b: Record<string, T> = {},
  join: (x?: T, y?: T) => T,
): Record<string, T> {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, join(a[key], b[key])]));
}
