import type { Histogram } from '../histogram.ts';
import type { Interval } from '../intervals.ts';
import type { Recording } from '../recording.ts';
import { formatQueueName } from '../tables.ts';
import * as show from '../units.ts';

export interface Unit {
  format: show.Formatter;
  /** The smallest step of an axis. */
  least: number;
  binary?: boolean;
}

export interface Series {
  name: string;
  /** One of the page's colors. Default: by its index in the chart. */
  color?: number;
  read(interval: Interval): number | undefined;
  /** Formatted values, where they are more informative than the numbers. */
  describe?(interval: Interval): string;
}

export interface Panel {
  title: string;
  note: string;
  unit: Unit;
  /** A `flow` applies to a whole interval. A `level` is sampled at its end, and a `stack` is levels that are summed. */
  kind: 'flow' | 'level' | 'stack';
  series: Series[];
}

export const COLORS = 8;
const [BLUE, ORANGE, GREEN, VIOLET, RED, GREY] = [0, 1, 2, 3, 6, 7];

const RATE: Unit = { format: show.formatRate, least: 0.2 };
const COUNT: Unit = { format: show.formatNumber, least: 1 };
const TIME: Unit = { format: show.formatLatency, least: 0.0002 };
const CPU: Unit = { format: show.formatPercent, least: 0.002 };
const BYTES: Unit = { format: show.formatBytes, least: 1024, binary: true };

const PHASE_COLORS = { Running: GREEN, Succeeded: BLUE, Failed: RED, Pending: ORANGE };

const createLatencySeries = (of: (interval: Interval) => Histogram | undefined): Series[] => [
  ...[
    { name: 'p99', q: 0.99, color: ORANGE },
    { name: 'p50', q: 0.5, color: BLUE },
  ].map(({ q, ...series }) => ({
    ...series,
    read: (interval: Interval) => of(interval)?.quantile(q),
    describe: (interval: Interval) => show.formatQuantile(of(interval), q),
  })),
  { name: 'mean', color: GREEN, read: (interval) => of(interval)?.mean },
];

/** The charts of a report, by section. */
export function buildPanels({ total }: Recording): Record<string, Panel[]> {
  const verbs = Object.entries(total.api?.verbs ?? {}).sort(([, a], [, b]) => b.requests.total - a.requests.total);
  const queues = Object.keys(total.queues);
  const busiest = queues.toSorted((a, b) => (total.queues[b]?.adds.total ?? 0) - (total.queues[a]?.adds.total ?? 0));
  const buildComponentSeries = (figure: 'cpuCores' | 'memoryBytes'): Series[] =>
    Object.keys(total.components).map((name) => ({ name, read: ({ components }) => components[name]?.[figure] }));
  const buildQueueSeries = (names: string[], read: (queue?: Interval['queues'][string]) => number): Series[] =>
    names.slice(0, 5).map((key) => {
      const [component = ''] = key.split('/');
      return {
        name: formatQueueName(key),
        read: ({ components, queues }) =>
          key in queues || !components[component]?.problem ? read(queues[key]) : undefined,
      };
    });

  return {
    Pods: [
      {
        title: 'Pods by phase',
        note: 'Unscheduled: in a scheduler’s queue.',
        unit: COUNT,
        kind: 'stack',
        series: [
          ...Object.entries(PHASE_COLORS).map(
            ([name, color]): Series => ({
              name,
              color,
              read: ({ pods }) => pods && (pods[name] ?? 0),
            }),
          ),
          { name: 'Unscheduled', color: GREY, read: ({ scheduling }) => scheduling?.pending },
        ],
      },
      {
        title: 'Scheduling throughput',
        note: 'All schedulers together.',
        unit: RATE,
        kind: 'flow',
        series: [
          { name: 'pods scheduled', read: ({ scheduling }) => scheduling?.scheduled.perSecond },
          { name: 'failed attempts', color: RED, read: ({ scheduling }) => scheduling?.failedAttempts.perSecond },
        ],
      },
      {
        title: 'Scheduling latency',
        note: 'From a pod’s first attempt until it is bound.',
        unit: TIME,
        kind: 'flow',
        series: createLatencySeries(({ scheduling }) => scheduling?.podLatency),
      },
    ],
    'API server': [
      {
        title: 'Request throughput',
        note: 'Without probes, scrapes and discovery.',
        unit: RATE,
        kind: 'flow',
        series: verbs.map(([name]) => ({ name, read: ({ api }) => api && (api.verbs[name]?.requests.perSecond ?? 0) })),
      },
      {
        title: 'Request latency',
        note: 'Without watches and other long requests.',
        unit: TIME,
        kind: 'flow',
        series: createLatencySeries(({ api }) => api?.all.latency),
      },
      {
        title: 'Errors',
        note: '4xx includes everyday conflicts and “not found”.',
        unit: RATE,
        kind: 'flow',
        series: [
          { name: '4xx', color: ORANGE, read: ({ api }) => api?.all.clientErrors.perSecond },
          { name: '5xx', color: RED, read: ({ api }) => api?.all.serverErrors.perSecond },
        ],
      },
    ],
    'Work queues': [
      {
        title: 'Queue depth',
        note: 'Items that wait for a worker, in the five deepest queues.',
        unit: COUNT,
        kind: 'level',
        series: buildQueueSeries(queues, (queue) => queue?.depth ?? 0),
      },
      {
        title: 'Queue throughput',
        note: 'Items added, in the five busiest queues.',
        unit: RATE,
        kind: 'flow',
        series: buildQueueSeries(busiest, (queue) => queue?.adds.perSecond ?? 0),
      },
    ],
    Components: [
      { title: 'CPU', note: '100% is one core.', unit: CPU, kind: 'flow', series: buildComponentSeries('cpuCores') },
      {
        title: 'Memory',
        note: 'Resident set.',
        unit: BYTES,
        kind: 'level',
        series: buildComponentSeries('memoryBytes'),
      },
    ],
    etcd: [
      {
        title: 'etcd latency',
        note: 'As the API server sees it.',
        unit: TIME,
        kind: 'flow',
        series: createLatencySeries(({ etcd }) => etcd.requestLatency),
      },
      {
        title: 'etcd size',
        note: 'The database file, with its history and free pages.',
        unit: BYTES,
        kind: 'level',
        series: [{ name: 'size', color: VIOLET, read: ({ etcd }) => etcd.sizeBytes }],
      },
    ],
  };
}
