import { Histogram } from './histogram.ts';
import { Metrics } from './metrics.ts';
import { METRIC_NAMES } from './names.ts';
import { NON_STREAMING_REQUESTS, RESOURCE_REQUESTS } from './requests.ts';
import { filterSuccessfulScrapes, type Scrapes } from './scrapes.ts';
import type { LabelSelector } from './selector.ts';

export interface Count {
  total: number;
  perSecond: number;
}

export interface Usage {
  /** The scrape error. */
  problem?: string;
  cpuCores?: number;
  memoryBytes?: number;
  uptimeSeconds?: number;
}

export interface Requests {
  requests: Count;
  clientErrors: Count;
  serverErrors: Count;
  latency: Histogram;
}

export interface Scheduling {
  scheduled: Count;
  failedAttempts: Count;
  pending: number;
  /** From a pod's first attempt until it is bound. */
  podLatency: Histogram;
  attemptLatency: Histogram;
}

export interface Queue {
  depth: number;
  adds: Count;
}

/** The key metrics. A section is absent when the scrape of its component failed. */
export interface Summary {
  components: Record<string, Usage>;
  api?: { all: Requests; verbs: Record<string, Requests> };
  scheduling?: Scheduling;
  /** The counts of pods that are bound to a node, by phase. */
  pods?: Record<string, number>;
  /** By `COMPONENT/NAME`, in descending order of depth. Idle queues are omitted. */
  queues: Record<string, Queue>;
  etcd: { sizeBytes?: number; keys?: number; requestLatency?: Histogram; fsyncLatency?: Histogram };
}

const MAX_QUEUES = 50;

export const NO_COUNT: Count = { total: 0, perSecond: 0 };

export const addCounts = (a: Count, b: Count): Count => ({
  total: a.total + b.total,
  perSecond: a.perSecond + b.perSecond,
});

export function summarizeScrapes(scrapes: Scrapes): Summary {
  const all = filterSuccessfulScrapes(scrapes);
  const [apiserver, etcd, simulator] = ['kube-apiserver', 'etcd', 'simulator'].map((name) =>
    all.find(({ component }) => component === name),
  );
  const schedulers = all.filter((each) => each.component === 'kube-scheduler' || each.has(METRIC_NAMES.pendingPods[0]));
  return {
    components: Object.fromEntries(scrapes.map((each) => [each.component, summarizeUsage(each)])),
    api: apiserver && { all: summarizeRequests(apiserver), verbs: summarizeRequestsByVerb(apiserver) },
    scheduling: schedulers.length ? summarizeScheduling(schedulers) : undefined,
    pods: simulator && sumIfPresent(simulator, METRIC_NAMES.pods, 'phase'),
    queues: selectDeepestQueues(all.flatMap(summarizeQueues)),
    etcd: {
      sizeBytes: etcd && readGauge(etcd, METRIC_NAMES.etcdSize),
      keys: etcd && readGauge(etcd, METRIC_NAMES.etcdKeys),
      requestLatency: apiserver && readLatency(apiserver, METRIC_NAMES.etcdRequestDuration),
      fsyncLatency: etcd && readLatency(etcd, METRIC_NAMES.etcdFsyncDuration),
    },
  };
}

/** Queues of equal depth are ordered by activity. */
export const selectDeepestQueues = (queues: [string, Queue][]): Record<string, Queue> =>
  Object.fromEntries(
    queues
      .filter(([, { depth, adds }]) => depth || adds.total)
      .sort(([, a], [, b]) => b.depth - a.depth || b.adds.total - a.adds.total)
      .slice(0, MAX_QUEUES),
  );

function summarizeUsage(scrape: Scrapes[number]): Usage {
  if (!(scrape instanceof Metrics)) return { problem: scrape.problem };
  const cpuSeconds = readGauge(scrape, METRIC_NAMES.cpu);
  return {
    cpuCores: cpuSeconds !== undefined && scrape.seconds ? cpuSeconds / scrape.seconds : undefined,
    memoryBytes: readGauge(scrape, METRIC_NAMES.memory),
    uptimeSeconds: scrape.uptime,
  };
}

function summarizeRequestsByVerb(apiserver: Metrics): Record<string, Requests> {
  const totals = Object.entries(sumIfPresent(apiserver, METRIC_NAMES.requests, 'verb', RESOURCE_REQUESTS));
  const busiestFirst = totals.filter(([, total]) => total).sort(([, a], [, b]) => b - a);
  return Object.fromEntries(busiestFirst.map(([verb]) => [verb, summarizeRequests(apiserver, verb)]));
}

function summarizeRequests(apiserver: Metrics, only?: string): Requests {
  const matchesVerb = (each: string) => only === undefined || each === only;
  const countByCode = (code: RegExp) =>
    readCount(apiserver, METRIC_NAMES.requests, { verb: matchesVerb, ...RESOURCE_REQUESTS, code });
  return {
    requests: countByCode(/^/),
    clientErrors: countByCode(/^4/),
    serverErrors: countByCode(/^5/),
    latency: readLatency(apiserver, METRIC_NAMES.requestDuration, {
      ...NON_STREAMING_REQUESTS,
      verb: (each) => matchesVerb(each) && NON_STREAMING_REQUESTS.verb(each),
    }),
  };
}

function summarizeScheduling(schedulers: Metrics[]): Scheduling {
  const countAttempts = (result: string[]) =>
    schedulers.map((each) => readCount(each, METRIC_NAMES.scheduleAttempts, { result })).reduce(addCounts);
  const readLatencies = (names: readonly string[]) =>
    schedulers.reduce((sum, each) => sum.plus(readLatency(each, names)), new Histogram());
  return {
    scheduled: countAttempts(['scheduled']),
    failedAttempts: countAttempts(['unschedulable', 'error']),
    pending: schedulers.reduce((sum, each) => sum + (readGauge(each, METRIC_NAMES.pendingPods) ?? 0), 0),
    podLatency: readLatencies(METRIC_NAMES.podSchedulingDuration),
    attemptLatency: readLatencies(METRIC_NAMES.attemptDuration),
  };
}

function summarizeQueues(scrape: Metrics): [string, Queue][] {
  const sumByName = (names: readonly [string]) => sumIfPresent(scrape, names, 'name');
  const adds = sumByName(METRIC_NAMES.queueAdds);
  return Object.entries(sumByName(METRIC_NAMES.queueDepth)).map(([name, depth]) => [
    `${scrape.component}/${name}`,
    { depth, adds: addRate(scrape, adds[name] ?? 0) },
  ]);
}

const addRate = ({ seconds }: Metrics, total: number): Count => ({ total, perSecond: seconds ? total / seconds : 0 });

const readCount = (scrape: Metrics, [name]: readonly [string], labels: LabelSelector) =>
  addRate(scrape, scrape.has(name) ? scrape.sum(name, labels) : 0);

const sumIfPresent = (scrape: Metrics, [name]: readonly [string], label: string, labels?: LabelSelector) =>
  scrape.has(name) ? scrape.sumBy(name, label, labels) : {};

const readGauge = (scrape: Metrics, [name]: readonly [string]) => (scrape.has(name) ? scrape.sum(name) : undefined);

function readLatency(scrape: Metrics, names: readonly string[], labels?: LabelSelector): Histogram {
  const name = names.find((each) => scrape.has(each));
  return name ? scrape.histogram(name, labels) : new Histogram();
}
