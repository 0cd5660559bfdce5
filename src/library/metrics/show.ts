import { filterFailedScrapes } from '../../metrics/scrapes.ts';
import { UsageError } from '../../support/errors.ts';
import type { Cluster } from '../cluster.ts';
import { createScrapeError, MetricsSampler } from './sampler.ts';
import { fetchMetricsText, listComponentsWithMetrics } from './scrape.ts';
import { createSamplesView, createSummaryView, type OutputFormat, type TextStyler } from './views.ts';

export type { TextStyler };

export interface ShowOptions {
  /** Without components and `match`, the output is a summary. */
  components: string[];
  match?: string;
  output: OutputFormat;
  applyStyle: TextStyler;
}

export interface WatchOptions extends ShowOptions {
  intervalMs: number;
  signal: AbortSignal;
  /** Start with the totals, before the first interval has passed. */
  showFirst: boolean;
}

async function startView(cluster: Cluster, { components, match, output, applyStyle }: ShowOptions) {
  const { controlPlane } = cluster.session;
  const isSummary = !components.length && match === undefined && output !== 'prometheus';
  const view = isSummary
    ? createSummaryView(cluster, output, applyStyle)
    : createSamplesView(output, match, applyStyle);
  const names = components.length ? [...new Set(components)] : listComponentsWithMetrics(controlPlane);
  return { controlPlane, isSummary, view, sampler: await MetricsSampler.start(controlPlane, names, view) };
}

/** Scrapes once, and passes the formatted result to `write`. Rejects afterwards if that result is incomplete. */
export async function showMetrics(
  cluster: Cluster,
  options: ShowOptions,
  write: (text: string) => void,
): Promise<void> {
  const [component, ...others] = new Set(options.components);
  if (options.output === 'prometheus' && component && !others.length && options.match === undefined)
    return write(await fetchMetricsText(cluster.session.controlPlane, component));
  const { controlPlane, isSummary, view, sampler } = await startView(cluster, options);
  write(`${view.render(sampler.first)}\n`);
  // A summary reports which components are down. A list of samples would silently omit them.
  if (!isSummary && filterFailedScrapes(sampler.first).length) throw createScrapeError(controlPlane, sampler.first);
}

/** Yields one formatted frame for each interval. `warning` names the failed scrapes that the frame cannot show. */
export async function* watchMetrics(
  cluster: Cluster,
  options: WatchOptions,
): AsyncGenerator<{ frame: string; warning?: string }> {
  const { output, intervalMs, signal, showFirst } = options;
  if (output === 'prometheus') throw new UsageError('--watch shows rates. Use it with -o table or -o json.');
  const { controlPlane, isSummary, view, sampler } = await startView(cluster, options);
  if (showFirst) yield { frame: view.render(sampler.first) };
  let previous = 0;
  for await (const changes of sampler.sampleEvery(intervalMs, signal)) {
    const isIncomplete = output === 'json' && !isSummary && filterFailedScrapes(changes).length > 0;
    const warning = isIncomplete ? createScrapeError(controlPlane, changes).message : undefined;
    yield { frame: view.render(changes, sampler.elapsed - previous), warning };
    previous = sampler.elapsed;
  }
}
