import type { Histogram } from './histogram.ts';

// Human-readable number formatting.

export const MISSING_VALUE = '-';

export type Formatter = (value: number | undefined) => string;

const defineFormatter =
  (show: (value: number) => string): Formatter =>
  (value) =>
    value === undefined || !Number.isFinite(value) ? MISSING_VALUE : show(value);

/** An integer from 100 up, and otherwise at most three significant digits and two decimals. Intl is slow to load. */
function formatDigits(value: number): string {
  const size = Math.abs(value);
  if (size > 0 && size < 0.005) return '<0.01';
  const rounded = Number(value.toFixed(size >= 100 ? 0 : size >= 1 ? 1 : 2));
  return String(rounded).replace(/\B(?=(\d{3})+$)/g, ',');
}

export const formatNumber = defineFormatter(formatDigits);

export const formatRate = defineFormatter((value) => `${formatDigits(value)}/s`);

/** Of one core. */
export const formatPercent = defineFormatter((cores) => `${formatDigits(cores * 100)}%`);

export const formatBytes = defineFormatter((value) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${formatDigits(value / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
});

export const formatLatency = defineFormatter((seconds) =>
  seconds < 1 ? `${formatDigits(seconds * 1000)} ms` : `${formatDigits(seconds)} s`,
);

export const formatDuration = defineFormatter((exact) => {
  if (exact < 59.95) return `${formatDigits(exact)} s`;
  const seconds = Math.round(exact);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const [large, small] = hours ? [`${hours} h`, `${minutes % 60} min`] : [`${minutes} min`, `${seconds % 60} s`];
  return small.startsWith('0') ? large : `${large} ${small}`;
});

/** Within the first bucket and beyond the last, only the bound is known. */
export function formatQuantile(histogram: Histogram | undefined, q: number): string {
  if (!histogram?.count) return MISSING_VALUE;
  const { buckets, count } = histogram;
  const [first, last] = [buckets[0], buckets.at(-2)];
  if (first && first[1] >= q * count) return `<${formatLatency(first[0])}`;
  if (last && last[1] < q * count) return `>${formatLatency(last[0])}`;
  return formatLatency(histogram.quantile(q));
}
