import type { Interval } from '../intervals.ts';
import type { Recording } from '../recording.ts';
import * as show from '../units.ts';
import { computeTimeTicks, computeValueTicks } from './axes.ts';
import { renderEventMarks } from './events.ts';
import { type Html, html } from './html.ts';
import { COLORS, type Panel, type Series } from './panels.ts';

/** The side of the square viewBox, which is scaled to fit. Text is an overlay, so that it is not scaled. */
const SIZE = 1000;

type Values = (number | undefined)[];

const toFinite = (value: number | undefined) => (Number.isFinite(value) ? value : undefined);
const getPeak = (values: Values) => Math.max(0, ...values.map((value) => value ?? 0));

export function renderChart(panel: Panel, recording: Recording): Html {
  const { intervals, total } = recording;
  const { title, note, unit, kind, series } = panel;
  const values = series.map(({ read }) =>
    intervals.map((interval) => (kind === 'flow' && !interval.seconds ? undefined : toFinite(read(interval)))),
  );
  const heights = kind === 'stack' ? stackSeries(values) : values;
  const ticks = computeValueTicks(getPeak(heights.map(getPeak)), unit);
  const x = (seconds: number) => Number(((seconds / (total.seconds || 1)) * SIZE).toFixed(1));
  const y = (value: number) => Math.round(SIZE - (value / (ticks.at(-1) ?? 1)) * SIZE);
  const getColorClass = (index: number) => `c${(series[index]?.color ?? index) % COLORS}`;

  const shapes = heights.map((each, index) => {
    const lines = splitIntoSegments(intervals, each, kind).map((run) => run.map(([at, value]) => [x(at), y(value)]));
    const buildAreaPath = (line: number[][]) => `M${line[0]?.[0]},${SIZE}L${line.join(' ')}V${SIZE}Z`;
    // Repeating the first point renders a single point as a dot.
    const path = lines
      .map((line) => (kind === 'stack' ? buildAreaPath(line) : `M${line[0]} ${line.join(' ')}`))
      .join('');
    return html`<path class="${getColorClass(index)}" d="${path}"/>`;
  });
  const legend = series.map((each, index) => {
    const legendValues = intervals.map((interval) => formatLegendValue(panel, each, interval));
    const overall =
      kind === 'flow'
        ? formatLegendValue(panel, each, total)
        : unit.format(computeOverallLevel(values[index] ?? [], kind));
    return html`<li class="${getColorClass(index)}"><span>${each.name}</span> <b data-values="${legendValues.join('|')}">${overall}</b></li>`;
  });
  const basis = { flow: 'Overall', level: 'Peak', stack: 'At the end' }[kind];
  const isEmpty = values.every((each) => each.every((value) => value === undefined));

  return html`<figure>
<figcaption><h3>${title}</h3><p>${note}</p></figcaption>
<div class="plot ${kind}">
${ticks.map((tick) => html`<i style="top:${y(tick) / 10}%"><span>${!isEmpty && (tick ? unit.format(tick) : 0)}</span></i>`)}
${computeTimeTicks(total.seconds).map((tick) => html`<u style="left:${x(tick) / 10}%">${tick ? show.formatDuration(tick) : 0}</u>`)}
${renderEventMarks(recording)}
<svg viewBox="0 0 ${SIZE} ${SIZE}" preserveAspectRatio="none" role="img" aria-label="${title} over time">${shapes.reverse()}</svg>
${isEmpty && html`<p class="empty">Nothing was observed.</p>`}
</div>
${!isEmpty && html`<ul class="legend"><li class="basis"><b data-times>${basis}</b></li>${legend}</ul>`}
</figure>`;
}

const formatLegendValue = ({ unit }: Panel, { read, describe }: Series, interval: Interval) =>
  describe?.(interval) ?? unit.format(read(interval));

function computeOverallLevel(values: Values, kind: Panel['kind']): number | undefined {
  if (kind === 'stack') return values.at(-1);
  return values.some((value) => value !== undefined) ? getPeak(values) : undefined;
}

/** Each series is stacked on the previous ones. */
function stackSeries(series: Values[]): Values[] {
  let below: Values = [];
  return series.map((values) => {
    below = values.map((value, index) => (value === undefined ? below[index] : value + (below[index] ?? 0)));
    return below;
  });
}

/**
 * Returns the contiguous segments of a line, as times and values. A failed scrape is a gap. A flow is drawn through the
 * midpoint of each interval, and extended to the edges of the first and last.
 */
function splitIntoSegments(intervals: Interval[], values: Values, kind: Panel['kind']): [number, number][][] {
  const all: [number, number][][] = [];
  for (const [index, { end, seconds }] of intervals.entries()) {
    const value = values[index];
    if (value === undefined) continue;
    const [isFirst, isLast] = [values[index - 1] === undefined, values[index + 1] === undefined];
    const times = kind === 'flow' ? [isFirst ? end - seconds : [], end - seconds / 2, isLast ? end : []].flat() : [end];
    if (isFirst) all.push([]);
    for (const time of times) all.at(-1)?.push([time, value]);
  }
  return all;
}
