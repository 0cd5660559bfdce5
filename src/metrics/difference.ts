import type { MetricFamily, Sample } from './sample.ts';

/**
 * Returns the increase of a family's counters. A series that decreased was reset, and counts from zero. Gauges are
 * unchanged.
 */
export function computeIncrease(family: MetricFamily, earlier: MetricFamily | undefined): MetricFamily {
  if (!earlier) return family;
  const before = new Map(
    earlier.samples.map((sample) => [getSampleKey(sample, getSeriesKey(sample, family)), sample.value]),
  );
  const reset = new Set<string>();
  const changes = family.samples.map((sample) => {
    const series = getSeriesKey(sample, family);
    const increase = sample.value - ((isCumulative(sample, family) && before.get(getSampleKey(sample, series))) || 0);
    // A sum can decrease without a reset, when an observation is negative.
    if (increase < 0 && sample.name !== `${family.name}_sum`) reset.add(series);
    return { sample, series, rise: increase };
  });
  const samples = changes.map(({ sample, series, rise: increase }) =>
    reset.has(series) ? sample : { ...sample, value: increase },
  );
  return { ...family, samples };
}

export function hasCounterReset(family: MetricFamily, earlier: MetricFamily | undefined): boolean {
  if (family.type !== 'counter' || !earlier) return false;
  const earlierValues = new Map(earlier.samples.map((sample) => [getSeriesKey(sample, family), sample.value]));
  return family.samples.some((sample) => sample.value < (earlierValues.get(getSeriesKey(sample, family)) ?? 0));
}

/** Whether a sample counts from the start of its process. The quantiles of a summary do not. */
export const isCumulative = (sample: Sample, { name, type }: MetricFamily): boolean =>
  type === 'counter' || type === 'histogram' || (type === 'summary' && sample.name !== name);

/** The same for all the buckets of one histogram, which are reset together. */
function getSeriesKey({ labels }: Sample, { type }: MetricFamily): string {
  let key = '';
  for (const label of Object.keys(labels).sort()) {
    if (label !== 'le' || type !== 'histogram') key += `${label}\0${labels[label]}\0`;
  }
  return key;
}

const getSampleKey = ({ name, labels }: Sample, series: string) => `${series}${name}\0${labels.le}`;
