import { formatSampleValue } from '../../kube/exposition.ts';
import { federateMetrics, formatPrometheusText } from '../../metrics/export.ts';
import { Metrics } from '../../metrics/metrics.ts';
import { isInSummary } from '../../metrics/names.ts';
import type { MetricFamily } from '../../metrics/sample.ts';
import { filterFailedScrapes, filterSuccessfulScrapes, type Scrapes } from '../../metrics/scrapes.ts';
import { summarizeScrapes } from '../../metrics/summary.ts';
import { formatSamples, formatSummary, type TextStyler, toPrintableText } from '../../metrics/terminal.ts';
import { formatDuration } from '../../metrics/units.ts';
import { getErrorMessage, UsageError } from '../../support/errors.ts';
import type { Cluster } from '../cluster.ts';

export type { TextStyler };
export type OutputFormat = 'table' | 'json' | 'prometheus';

/** An output format for scrapes. `seconds` is set when they are deltas over an interval. */
export interface MetricsView {
  wanted?: (family: string) => boolean;
  render(scrapes: Scrapes, seconds?: number): string;
}

/** When watching, each value is one line. */
const formatJson = (value: unknown, seconds?: number) =>
  JSON.stringify(value, undefined, seconds === undefined ? 2 : 0);

const formatTimeSpan = (seconds?: number) =>
  seconds === undefined ? 'since each component started' : `over the last ${formatDuration(seconds)}`;

export const createSummaryView = (cluster: Cluster, output: OutputFormat, applyStyle: TextStyler): MetricsView => ({
  wanted: isInSummary,
  render(scrapes, seconds) {
    const summary = summarizeScrapes(scrapes);
    if (output === 'json') return formatJson({ seconds, ...summary }, seconds);
    const title = `${applyStyle('bold', `Cluster ${cluster.name}`)}, Kubernetes ${cluster.kubeVersion}, ${formatTimeSpan(seconds)}`;
    return `${title}\n\n${formatSummary(summary, applyStyle)}`;
  },
});

export function createSamplesView(
  output: OutputFormat,
  match: string | undefined,
  applyStyle: TextStyler,
): MetricsView {
  const pattern = compilePattern(match);
  return {
    wanted: (family) =>
      ['', '_bucket', '_sum', '_count'].some((suffix) => pattern.test(family + suffix)) || isInSummary(family),
    render(scrapes, seconds) {
      const selected = filterSuccessfulScrapes(scrapes).map(
        (each) => new Metrics(each.component, filterFamilies(each.families, pattern), each.time, each.seconds),
      );
      const hasMultipleComponents = scrapes.length > 1;
      if (output === 'json') return formatJson(selected.flatMap(toJsonSamples), seconds);
      if (output === 'prometheus')
        return formatPrometheusText(
          hasMultipleComponents ? federateMetrics(selected) : (selected[0]?.families ?? []),
        ).trimEnd();
      const table = selected.some(({ families }) => families.length)
        ? formatSamples(selected, { rates: seconds !== undefined, named: hasMultipleComponents }, applyStyle)
        : `No metric’s name matches ${pattern}.`;
      if (seconds === undefined) return table;
      const outages = filterFailedScrapes(scrapes).map(({ component, problem }) =>
        applyStyle('red', toPrintableText(`${component} is down: ${problem}`)),
      );
      return [`Rates ${formatTimeSpan(seconds)}`, ...outages, '', table].join('\n');
    },
  };
}

function compilePattern(match = ''): RegExp {
  try {
    return new RegExp(match);
  } catch (cause) {
    throw new UsageError(`--match takes a regular expression, such as '^scheduler_'.\n  ${getErrorMessage(cause)}`, {
      cause,
    });
  }
}

/** A histogram's own name matches all of its samples. */
const filterFamilies = (families: MetricFamily[], pattern: RegExp) =>
  families
    .map((family) =>
      pattern.test(family.name)
        ? family
        : { ...family, samples: family.samples.filter(({ name }) => pattern.test(name)) },
    )
    .filter(({ samples }) => samples.length);

/** JSON has no NaN or infinity, so they are encoded as strings. */
const toJsonSamples = ({ component, families }: Metrics) =>
  families.flatMap(({ type, samples }) =>
    samples.map(({ name, labels, value, timestamp }) => ({
      component,
      name,
      type,
      labels,
      value: Number.isFinite(value) ? value : formatSampleValue(value),
      timestamp,
    })),
  );
