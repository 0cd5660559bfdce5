import { renderMetrics } from '../kube/exposition.ts';
import type { MetricFamily } from './sample.ts';

/** Serializes scraped families in the Prometheus text format. */
export const formatPrometheusText = (families: MetricFamily[]): string =>
  renderMetrics(
    families.map((family) => ({
      ...family,
      samples: family.samples.map((sample) => ({ ...sample, suffix: sample.name.slice(family.name.length) })),
    })),
  );

/** Merges the families of several components, distinguished by the label `job` as in Prometheus. */
export function federateMetrics(sources: { component: string; families: MetricFamily[] }[]): MetricFamily[] {
  const merged = new Map<string, MetricFamily>();
  for (const { component, families } of sources) {
    for (const family of families) {
      const samples = family.samples.map(({ labels: { job, ...labels }, ...sample }) => ({
        ...sample,
        labels: { job: component, ...(job && { exported_job: job }), ...labels },
      }));
      merged.set(family.name, { ...family, samples: [...(merged.get(family.name)?.samples ?? []), ...samples] });
    }
  }
  return [...merged.values()];
}
