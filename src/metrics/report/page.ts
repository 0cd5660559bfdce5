import { createHash } from 'node:crypto';
import { join as quoteCommand } from 'shlex';
import type { Recording } from '../recording.ts';
import { buildQueueTable, buildRequestTable, type Table } from '../tables.ts';
import * as show from '../units.ts';
import { renderChart } from './chart.ts';
import { renderEventLegend, renderOutages } from './events.ts';
import { Html, html } from './html.ts';
import { buildPanels } from './panels.ts';
import { POINTER_SCRIPT } from './pointer.ts';
import { STYLE } from './style.ts';

/** Renders a self-contained page. The charts are pre-rendered, so they display without scripts. */
export function renderReportPage(recording: Recording): string {
  const { cluster, intervals, total } = recording;
  const scriptHash = createHash('sha256').update(POINTER_SCRIPT).digest('base64');
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'`;
  const ends = intervals.map(({ end }) => end.toFixed(2)).join('|');
  const timeLabels = intervals.map(({ end }) => `At ${show.formatDuration(end)}`).join('|');
  const sections = Object.entries(buildPanels(recording)).map(
    ([title, panels]) =>
      html`<h2>${title}</h2><div class="cards">${panels.map((each) => renderChart(each, recording))}</div>`,
  );
  const queues = buildQueueTable(total);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${cluster}: control plane metrics</title>
<link rel="icon" href="data:,">
<style>${new Html(STYLE)}</style>
</head>
<body data-ends="${ends}" data-moments="${timeLabels}">
${renderHeading(recording)}
<main>
${renderHeadlines(recording)}
${sections}
<h2>Totals</h2>
<div class="cards">${renderTable(buildRequestTable(total))}${renderTable({ ...queues, header: queues.header.with(1, 'Peak depth') })}</div>
</main>
<footer>Recorded by kubeling. Point at a chart to read every value at that moment.
p50 and p99 are estimated from histogram buckets; means and counts are exact.</footer>
<script>${new Html(POINTER_SCRIPT)}</script>
</body>
</html>
`.text;
}

function renderHeading(recording: Recording): Html {
  const { cluster, kubeVersion, runtime, startedAt, command, exitCode, total } = recording;
  const facts = [
    `Kubernetes ${kubeVersion}`,
    `${runtime} runtime`,
    `${show.formatDuration(total.seconds)} from ${startedAt.slice(0, 19).replace('T', ' ')} UTC`,
  ];
  const exitNotice = exitCode ? html` <span class="problem">exited with code ${exitCode}</span>` : undefined;
  return html`<header>
<h1>Cluster ${cluster}</h1>
<p>${facts.join(' · ')}</p>
${command && html`<p><code>${quoteCommand(command)}</code>${exitNotice}</p>`}
${renderOutages(recording)}
${renderEventLegend(recording)}
</header>`;
}

function renderHeadlines({ total, intervals }: Recording): Html {
  const { api, scheduling } = total;
  const getPeak = (read: (interval: typeof total) => number | undefined) =>
    Math.max(...intervals.map((interval) => read(interval) ?? 0));
  const allComponents = (figure: 'cpuCores' | 'memoryBytes') => (interval: typeof total) =>
    Object.values(interval.components).reduce((sum, usage) => sum + (usage[figure] ?? 0), 0);
  const tiles = [
    [
      'Pods scheduled',
      show.formatNumber(scheduling?.scheduled.total),
      `peak ${show.formatRate(getPeak((each) => each.scheduling?.scheduled.perSecond))}`,
    ],
    [
      'Scheduling p99',
      show.formatQuantile(scheduling?.podLatency, 0.99),
      `mean ${show.formatLatency(scheduling?.podLatency.mean)}`,
    ],
    [
      'API requests',
      show.formatNumber(api?.all.requests.total),
      `peak ${show.formatRate(getPeak((each) => each.api?.all.requests.perSecond))}`,
    ],
    ['API p99', show.formatQuantile(api?.all.latency, 0.99), `mean ${show.formatLatency(api?.all.latency.mean)}`],
    [
      'Mean CPU',
      show.formatPercent(allComponents('cpuCores')(total)),
      `peak ${show.formatPercent(getPeak(allComponents('cpuCores')))}`,
    ],
    ['Peak memory', show.formatBytes(getPeak(allComponents('memoryBytes'))), 'all components'],
  ];
  return html`<dl>${tiles.map(([name, value, more]) => html`<div><dt>${name}</dt><dd><b>${value}</b><small>${more}</small></dd></div>`)}</dl>`;
}

function renderTable({ header, rows }: Table): Html {
  const body = rows.map(
    ({ cells, note, kind }) =>
      html`<tr class="${kind}">${[...cells, ...(note ? [note] : [])].map((cell) => html`<td>${cell}</td>`)}</tr>`,
  );
  return html`<div class="table"><table>
<thead><tr>${header.map((title) => html`<th>${title}</th>`)}</tr></thead>
<tbody>${body}</tbody>
</table></div>`;
}
