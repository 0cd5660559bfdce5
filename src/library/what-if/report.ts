// The report of a what-if, for the terminal and for the page.
import { html } from '../../metrics/report/html.ts';
import { renderMaps, renderPage, renderTable } from '../placement/page.ts';
import { buildPendingTable, formatUsage, listShownResources, type ReportTable } from '../placement/tables.ts';
import type { Placement } from '../placement/types.ts';
import { formatWorkload } from '../placement/workloads.ts';
import type { Range, Scenario, WhatIfReport } from './types.ts';

const formatRange = ({ min, max }: Range) => (min === max ? `${min}` : `${min} to ${max}`);

function buildComparisonTable({ before, scenarios }: WhatIfReport): ReportTable {
  const buildRow = (label: string, first: number | string, read: (scenario: Scenario) => number | string) =>
    [label, first, ...scenarios.map(read)].map(String);
  const buildPlacementRow = (label: string, read: (placement: Placement) => number | string) =>
    buildRow(label, read(before), ({ after }) => read(after));
  const resources = listShownResources(before, ...scenarios.map(({ after }) => after));
  const pool = scenarios[0]?.pool;
  const formatFewest = ({ rounds }: Scenario) => (rounds.fewestNodes ? formatRange(rounds.fewestNodes) : 'none fits');
  return {
    title: 'Before and after',
    header: ['', 'before', ...scenarios.map(({ name }) => name)],
    rows: [
      ...(pool ? [buildRow('Nodes in the pool', pool.currentCount, formatFewest)] : []),
      buildPlacementRow('Ready nodes', ({ total }) => total.readyNodeCount),
      buildRow('Nodes in use', before.total.nodesInUse, ({ rounds }) => formatRange(rounds.nodesInUse)),
      buildPlacementRow('Placed pods', ({ total }) => total.placedPodCount),
      buildRow('Pending pods', before.pendingPods.length, ({ rounds }) => formatRange(rounds.pendingPods)),
      buildRow('Moved pods', '-', ({ rounds }) => formatRange(rounds.movedPods)),
      ...resources.map((resource) =>
        buildPlacementRow(`Requested ${resource}`, ({ total }) => formatUsage(total, resource)),
      ),
      buildRow('Fits', '-', ({ fits, rounds: { count, fitCount } }) =>
        count === 1 ? (fits ? 'yes' : 'no') : `in ${fitCount} of ${count} rounds`,
      ),
    ],
  };
}

function buildScenarioTables(scenario: Scenario, maxMovedPods: number): ReportTable[] {
  const { losses, after, blockingBudgets, strandedVolumes, problems, movedPods } = scenario;
  const movedRows = movedPods
    .slice(0, maxMovedPods)
    .map(({ namespace, name, from, to }) => [`${namespace}/${name}`, from, to]);
  if (movedPods.length > maxMovedPods) movedRows.push([`and ${movedPods.length - maxMovedPods} more`, '', '']);
  return [
    {
      title: 'Workloads that lose replicas',
      header: ['Workload', 'Desired', 'Before', 'After'],
      rows: losses.map((loss) => [formatWorkload(loss), ...[loss.desired, loss.before, loss.after].map(String)]),
    },
    buildPendingTable(after.pendingPods),
    {
      title: 'Disruption budgets that block',
      header: ['Budget', 'Pods', 'Reason'],
      rows: blockingBudgets.map(({ namespace, name, pods, reason }) => [
        `${namespace}/${name}`,
        pods.join(', '),
        reason,
      ]),
    },
    {
      title: 'Stranded volumes',
      header: ['Volume', 'Claim', 'Pod', 'Reachable from'],
      rows: strandedVolumes.map(({ volume, namespace, claim, pod, topology }) => [
        ...[volume, `${namespace}/${claim}`, pod],
        topology.join(', '),
      ]),
    },
    { title: 'Other problems', header: ['Problem'], rows: problems.map((problem) => [problem]) },
    { title: 'Moved pods', header: ['Pod', 'From', 'To'], rows: movedRows },
  ].filter(({ rows }) => rows.length);
}

export function buildWhatIfTables(report: WhatIfReport, maxMovedPods = Number.POSITIVE_INFINITY): ReportTable[] {
  const details = report.scenarios.flatMap((scenario) =>
    buildScenarioTables(scenario, maxMovedPods).map((table) =>
      report.scenarios.length > 1 ? { ...table, title: `${table.title}, with ${scenario.name}` } : table,
    ),
  );
  return [buildComparisonTable(report), ...details];
}

export const listNotes = ({ scenarios }: WhatIfReport): string[] => [
  ...new Set(scenarios.flatMap(({ notes }) => notes)),
];

export function formatVerdict({ fits, scenarios }: WhatIfReport): string {
  const counts = scenarios.flatMap(({ name, pool }) =>
    pool?.fewestCount === undefined ? [] : `${pool.fewestCount}${scenarios.length > 1 ? ` (${name})` : ''}`,
  );
  if (fits) return counts.length ? `Everything fits with a pool of ${counts.join(' or ')}.` : 'Everything fits.';
  return scenarios[0]?.pool && counts.length === 0
    ? 'No size of the pool makes everything fit.'
    : 'Not everything fits.';
}

export function renderWhatIfPage(clusterName: string, report: WhatIfReport): string {
  const [comparison, ...details] = buildWhatIfTables(report).map(renderTable);
  const header = html`<p>${report.description}</p><div class="verdict${!report.fits && ' problem'}">${formatVerdict(report)}</div>
${listNotes(report).map((note) => html`<p>${note}</p>`)}`;
  const maps = report.scenarios.map(({ name, after }) => ({ title: name, placement: after }));
  return renderPage(`What if, in ${clusterName}`, header, [
    renderMaps([{ title: 'before', placement: report.before }, ...maps]),
    ...(comparison ? [comparison] : []),
    ...details,
  ]);
}
