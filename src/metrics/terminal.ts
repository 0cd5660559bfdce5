import { formatSampleValue, formatSeries } from '../kube/exposition.ts';
import { isCumulative } from './difference.ts';
import type { Metrics } from './metrics.ts';
import type { Summary } from './summary.ts';
import {
  buildComponentTable,
  buildEtcdTable,
  buildQueueTable,
  buildRequestTable,
  buildSchedulingTable,
  type Table,
} from './tables.ts';
import * as show from './units.ts';

export type TextStyler = (style: 'bold' | 'dim' | 'red', text: string) => string;

const GAP = '  ';

/** Queue names and labels come from components, and must not inject terminal control sequences. */
export const toPrintableText = (text: string): string =>
  text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);

export function formatSummary(summary: Summary, applyStyle: TextStyler): string {
  const tables = [buildComponentTable, buildRequestTable, buildSchedulingTable, buildQueueTable, buildEtcdTable].map(
    (make) => make(summary),
  );
  return tables.map((table) => formatSummaryTable(table, applyStyle)).join('\n\n');
}

/** Numbers are right-aligned. */
function formatSummaryTable({ header, rows }: Table, applyStyle: TextStyler): string {
  const titles = header.map((title) => title.toUpperCase());
  const all = [titles, ...rows.map(({ cells }) => cells.map(toPrintableText))];
  const widths = titles.map((_, column) => Math.max(column ? 7 : 0, ...all.map((cells) => cells[column]?.length ?? 0)));
  const [heading = '', ...lines] = all.map((cells) =>
    cells.map((cell, column) => cell[column ? 'padStart' : 'padEnd'](widths[column] ?? 0)).join(GAP),
  );
  const body = rows.map(({ note, kind }, index) => {
    const line = `${lines[index]}${GAP}${toPrintableText(note ?? '')}`.trimEnd();
    return kind ? applyStyle(kind === 'total' ? 'bold' : 'red', line) : line;
  });
  return [applyStyle('dim', heading), ...body].join('\n');
}

/** One sample per line, with the value first, because a series can be wider than the terminal. */
export function formatSamples(
  scrapes: Metrics[],
  { rates, named }: { rates: boolean; named: boolean },
  applyStyle: TextStyler,
) {
  const nameWidth = Math.max('COMPONENT'.length, ...scrapes.map(({ component }) => component.length));
  const rows = scrapes.flatMap(({ component, families, seconds }) =>
    families.flatMap((family) =>
      family.samples.map((sample) => {
        const isRate = rates && isCumulative(sample, family);
        const value = isRate ? show.formatRate(sample.value / (seconds ?? 0)) : formatRounded(sample.value);
        return { component, value, series: toPrintableText(formatSeries(sample.name, sample.labels)) };
      }),
    ),
  );
  const valueWidth = rows.reduce((widest, { value }) => Math.max(widest, value.length), 'VALUE'.length);
  const line = ({ component, value, series }: (typeof rows)[number]) =>
    [...(named ? [component.padEnd(nameWidth)] : []), value.padStart(valueWidth), series].join(GAP);
  return [
    applyStyle('dim', line({ component: 'COMPONENT', value: 'VALUE', series: 'SERIES' })),
    ...rows.map(line),
  ].join('\n');
}

/** Rounds off the floating-point error that sums accumulate. */
const formatRounded = (value: number) =>
  formatSampleValue(Number.isInteger(value) ? value : Number(value.toPrecision(12)));
