export interface MetricFamily {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram' | 'summary' | 'untyped';
  /** `suffix` is for a histogram's `_bucket`, `_sum` and `_count`. */
  samples: { value: number; labels?: Record<string, string>; suffix?: string; timestamp?: number }[];
}

export const EXPOSITION_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** This process's metrics, with the names that the Prometheus client libraries use. */
export function collectProcessMetrics(): MetricFamily[] {
  const { user, system } = process.cpuUsage();
  return [
    {
      name: 'process_cpu_seconds_total',
      help: 'CPU time used, in seconds.',
      type: 'counter',
      samples: [{ value: (user + system) / 1e6 }],
    },
    {
      name: 'process_resident_memory_bytes',
      help: 'Resident memory, in bytes.',
      type: 'gauge',
      samples: [{ value: process.memoryUsage.rss() }],
    },
    {
      name: 'process_start_time_seconds',
      help: 'When the process started, in seconds since 1970.',
      type: 'gauge',
      samples: [{ value: performance.timeOrigin / 1000 }],
    },
  ];
}

/** Prometheus' text format. */
export function renderMetrics(families: MetricFamily[]): string {
  let text = '';
  for (const { name, help, type, samples } of families) {
    if (help) text += `# HELP ${formatMetricName(name)} ${escapeText(help)}\n`;
    text += `# TYPE ${formatMetricName(name)} ${type}\n`;
    for (const { value, labels, suffix = '', timestamp } of samples) {
      text += `${formatSeries(name + suffix, labels)} ${formatSampleValue(value)}${timestamp === undefined ? '' : ` ${timestamp}`}\n`;
    }
  }
  return text;
}

/** Such as `workqueue_depth{name="job"}`. */
export function formatSeries(name: string, labels: Record<string, string> = {}): string {
  const pairs = Object.entries(labels).map(([label, value]) => `${formatMetricName(label)}=${quote(value)}`);
  if (!isPlain(name)) return `{${[quote(name), ...pairs].join(',')}}`;
  return pairs.length ? `${name}{${pairs.join(',')}}` : name;
}

export const formatSampleValue = (value: number): string =>
  Math.abs(value) === Infinity ? `${value < 0 ? '-' : '+'}Inf` : String(value);

const isPlain = (name: string) => /^[a-zA-Z_:][\w:]*$/.test(name);
const formatMetricName = (name: string) => (isPlain(name) ? name : quote(name));
const escapeText = (text: string) => text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
const quote = (text: string) => `"${escapeText(text).replaceAll('"', '\\"')}"`;
