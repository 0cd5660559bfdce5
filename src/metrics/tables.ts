import type { Histogram } from './histogram.ts';
import type { Requests, Summary } from './summary.ts';
import * as show from './units.ts';

/** A formatted section of a summary, for a terminal or a page. The first cell of each row is its label. */
export interface Table {
  header: string[];
  rows: Row[];
}

export interface Row {
  cells: string[];
  /** Displayed instead of the values. */
  note?: string;
  kind?: 'total' | 'problem';
}

const QUEUES_SHOWN = 5;
const LATENCY_COLUMNS = ['Mean', 'p50', 'p99'];

const formatLatencyCells = (histogram: Histogram | undefined) => [
  show.formatLatency(histogram?.mean),
  show.formatQuantile(histogram, 0.5),
  show.formatQuantile(histogram, 0.99),
];

const createUnavailableRows = (title: string): Row[] => [{ cells: [title], note: 'no figures', kind: 'problem' }];

export const buildComponentTable = ({ components }: Summary): Table => ({
  header: ['Component', 'CPU', 'Memory', 'Up for'],
  rows: Object.entries(components).map(([name, { problem, cpuCores, memoryBytes, uptimeSeconds }]) =>
    problem
      ? { cells: [name], note: `down: ${problem}`, kind: 'problem' }
      : {
          cells: [
            name,
            show.formatPercent(cpuCores),
            show.formatBytes(memoryBytes),
            show.formatDuration(uptimeSeconds),
          ],
        },
  ),
});

export function buildRequestTable({ api }: Summary): Table {
  const formatRequestRow = (name: string, { requests, clientErrors, serverErrors, latency }: Requests) => [
    name,
    show.formatNumber(requests.total),
    show.formatRate(requests.perSecond),
    show.formatNumber(clientErrors.total),
    show.formatNumber(serverErrors.total),
    ...formatLatencyCells(latency),
  ];
  const busiestFirst = Object.entries(api?.verbs ?? {}).sort(([, a], [, b]) => b.requests.total - a.requests.total);
  return {
    header: ['API requests', 'Total', 'Rate', 'Errors 4xx', '5xx', ...LATENCY_COLUMNS],
    rows: api
      ? [
          ...busiestFirst.map((verb) => ({ cells: formatRequestRow(...verb) })),
          { cells: formatRequestRow('all', api.all), kind: 'total' },
        ]
      : createUnavailableRows('kube-apiserver'),
  };
}

export function buildSchedulingTable({ scheduling }: Summary): Table {
  const header = ['Scheduling', 'Total', 'Rate', ...LATENCY_COLUMNS];
  if (!scheduling) return { header, rows: createUnavailableRows('kube-scheduler') };
  const { scheduled, failedAttempts, pending, podLatency } = scheduling;
  const rows = [
    [
      'pods scheduled',
      show.formatNumber(scheduled.total),
      show.formatRate(scheduled.perSecond),
      ...formatLatencyCells(podLatency),
    ],
    ['failed attempts', show.formatNumber(failedAttempts.total), show.formatRate(failedAttempts.perSecond)],
    ['pods pending', show.formatNumber(pending)],
  ];
  return { header, rows: rows.map((cells) => ({ cells })) };
}

/** Omits the controller-manager's prefix, which most queues have. */
export const formatQueueName = (key: string): string => key.replace(/^kube-controller-manager\//, '');

export function buildQueueTable({ queues }: Summary): Table {
  const rows = Object.entries(queues)
    .slice(0, QUEUES_SHOWN)
    .map(([name, { depth, adds }]) => ({
      cells: [
        formatQueueName(name),
        show.formatNumber(depth),
        show.formatNumber(adds.total),
        show.formatRate(adds.perSecond),
      ],
    }));
  return { header: ['Work queues', 'Depth', 'Added', 'Rate'], rows: rows.length ? rows : [{ cells: ['all idle'] }] };
}

export function buildEtcdTable({ etcd }: Summary): Table {
  const formatLatencyRow = (name: string, histogram?: Histogram) => [
    name,
    show.formatNumber(histogram?.count),
    ...formatLatencyCells(histogram),
  ];
  const rows = [
    ['size', show.formatBytes(etcd.sizeBytes)],
    ['keys', show.formatNumber(etcd.keys)],
    formatLatencyRow('requests', etcd.requestLatency),
    formatLatencyRow('disk syncs', etcd.fsyncLatency),
  ];
  return { header: ['etcd', 'Total', ...LATENCY_COLUMNS], rows: rows.map((cells) => ({ cells })) };
}
