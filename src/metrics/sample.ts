export type Labels = Readonly<Record<string, string>>;

export interface Sample {
  /** With its suffix, such as `apiserver_request_duration_seconds_bucket`. */
  name: string;
  labels: Labels;
  value: number;
  /** Unix time in milliseconds, if the component reports a timestamp. */
  timestamp?: number;
}

export const METRIC_TYPES = ['counter', 'gauge', 'histogram', 'summary', 'untyped'] as const;

export type MetricType = (typeof METRIC_TYPES)[number];

/** The samples of one metric. Those of a histogram are its `_bucket`, `_sum` and `_count`. */
export interface MetricFamily {
  name: string;
  type: MetricType;
  help: string;
  samples: Sample[];
}

/** The name of the histogram or summary that a sample of this name would be part of. */
export const stripHistogramSuffix = (name: string): string => name.replace(/_(bucket|sum|count)$/, '');

/** As in Prometheus, an absent label is an empty one. */
export const getLabel = (labels: Labels, name: string): string => (Object.hasOwn(labels, name) && labels[name]) || '';

/** Parses a number of the text format. Returns undefined for invalid input. */
export function readNumber(text: string): number | undefined {
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
  if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  return /^nan$/i.test(text) ? Number.NaN : undefined;
}
