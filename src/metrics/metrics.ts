import { KubelingError, UsageError } from '../support/errors.ts';
import { computeIncrease, hasCounterReset } from './difference.ts';
import { Histogram } from './histogram.ts';
import { assertPossibleMetricName } from './name-check.ts';
import { isProcessIdentityMetric, METRIC_NAMES } from './names.ts';
import { WRITE_REQUESTS } from './requests.ts';
import { getLabel, type MetricFamily, readNumber, type Sample, stripHistogramSuffix } from './sample.ts';
import { type LabelSelector, selectSamples } from './selector.ts';

const sumValues = (samples: Sample[]) => samples.reduce((sum, { value }) => sum + value, 0);

/** One component's samples from one scrape, or the delta between two scrapes. */
export class Metrics {
  readonly component: string;
  readonly families: MetricFamily[];
  /** The start of the scrape, as Unix time in milliseconds. */
  readonly time: number;
  /**
   * The period that the counters cover: since the earlier scrape, or else since the process start time, if reported.
   */
  readonly seconds: number | undefined;
  readonly #byName: Map<string, MetricFamily>;
  /** Populated lazily, by name. */
  readonly #samplesByName = new Map<string, Sample[]>();
  readonly #isSelected: ((family: string) => boolean) | undefined;

  /** `isSelected` is the filter of a partial scrape. */
  constructor(
    component: string,
    families: MetricFamily[],
    time: number,
    seconds?: number,
    isSelected?: (family: string) => boolean,
  ) {
    this.component = component;
    this.families = isSelected ? families.filter(({ name }) => isSelected(name)) : families;
    this.time = time;
    this.#byName = new Map(families.map((family) => [family.name, family]));
    this.#isSelected = isSelected;
    this.seconds = seconds ?? this.uptime;
  }

  get samples(): Sample[] {
    return this.families.flatMap((family) => family.samples);
  }

  /** Seconds since the process started, if it reports its start time. */
  get uptime(): number | undefined {
    const started = this.#readSingleValue(METRIC_NAMES.startTime);
    return started === undefined ? undefined : Math.max(0, this.time / 1000 - started);
  }

  /** A counter with labels exists only after its first increment. */
  has(name: string): boolean {
    return this.#byName.has(name) || this.#findSamples(name).length > 0;
  }

  /** Throws for a name that the component cannot have. */
  select(name: string, labels: LabelSelector = {}): Sample[] {
    if (this.#byName.get(name)?.type === 'histogram') {
      throw new UsageError(`${name} is a histogram. Use quantile(), or ask for ${name}_count, _sum or _bucket.`);
    }
    this.#assertKnown(name);
    return selectSamples(this.#findSamples(name), labels);
  }

  #findSamples(name: string): Sample[] {
    return this.#samplesByName.getOrInsertComputed(name, () => {
      const family = this.#byName.get(name) ?? this.#byName.get(stripHistogramSuffix(name));
      return family?.samples.filter((sample) => sample.name === name) ?? [];
    });
  }

  #assertKnown(name: string): void {
    const familyName = stripHistogramSuffix(name);
    const familyType = this.#byName.get(familyName)?.type;
    if (this.has(name) || familyType === 'histogram' || (familyType === 'summary' && !name.endsWith('_bucket'))) return;
    if (this.#isSelected && !this.#isSelected(name) && !this.#isSelected(familyName))
      throw new UsageError(`${name} was not scraped from ${this.component}, because the option \`wanted\` rejects it.`);
    assertPossibleMetricName(this.component, name, [...this.#byName.keys()]);
  }

  /** Returns 0 when no sample matches. */
  sum(name: string, labels?: LabelSelector): number {
    return sumValues(this.select(name, labels));
  }

  /** A sum for each value of one label. */
  sumBy(name: string, label: string, labels?: LabelSelector): Record<string, number> {
    const sums = new Map<string, number>();
    for (const sample of this.select(name, labels)) {
      const key = getLabel(sample.labels, label);
      sums.set(key, (sums.get(key) ?? 0) + sample.value);
    }
    return Object.fromEntries(sums);
  }

  /** The matching series of a histogram, added together. `name` has no `_bucket`. */
  histogram(name: string, labels?: LabelSelector): Histogram {
    if (this.has(name) && this.#byName.get(name)?.type !== 'histogram' && !this.has(`${name}_bucket`)) {
      throw new UsageError(`${name} is not a histogram. Give a histogram's name, without _bucket.`);
    }
    if (!this.has(`${name}_bucket`)) this.#assertKnown(name);
    const buckets = selectSamples(this.#findSamples(`${name}_bucket`), labels ?? {});
    const bounds = new Map<string, number>();
    for (const { labels, value } of buckets) bounds.set(labels.le ?? '', (bounds.get(labels.le ?? '') ?? 0) + value);
    const counts = [...bounds].map(([le, count]) => [readNumber(le) ?? Number.NaN, count] as const);
    return new Histogram(counts, sumValues(selectSamples(this.#findSamples(`${name}_sum`), labels ?? {})));
  }

  /** As `histogram_quantile(q, sum by (le) (NAME_bucket{labels}))`. NaN with no observations. */
  quantile(q: number, name: string, labels?: LabelSelector): number {
    return this.histogram(name, labels).quantile(q);
  }

  /**
   * Counts requests from any client to create, update or delete objects, including rejected ones. Lease renewals, dry
   * runs and access reviews are excluded, unless `labels` has a `resource`, `dry_run` or `group` that selects them.
   */
  writes(labels?: LabelSelector): number {
    const [requests] = METRIC_NAMES.requests;
    if (!this.has(requests)) throw new UsageError(`${this.component} counts no API requests. Ask kube-apiserver.`);
    return this.sum(requests, { ...WRITE_REQUESTS, ...labels });
  }

  /**
   * Returns the increase of counters and histograms since an earlier scrape. Gauges keep their current value. Throws if
   * the component restarted in between, unless `allowRestart` accepts the counts since the restart.
   */
  since(earlier: Metrics, { allowRestart = false } = {}): Metrics {
    const { component, time } = this;
    if (earlier.component !== component || earlier.time > time) {
      throw new UsageError(`since() takes an earlier scrape of ${component}: write after.since(before).`);
    }
    const seconds = (time - earlier.time) / 1000;
    const families = [...this.#byName.values()];
    if (!this.hasRestartedSince(earlier)) {
      const isSelected = (name: string) => [this, earlier].every((each) => each.#isSelected?.(name) ?? true);
      const increases = families
        .filter(({ name }) => isSelected(name) || isProcessIdentityMetric(name))
        .map((family) => computeIncrease(family, earlier.#byName.get(family.name)));
      return new Metrics(component, increases, time, seconds, isSelected);
    }
    if (allowRestart)
      return new Metrics(component, families, time, Math.min(seconds, this.uptime || seconds), this.#isSelected);
    throw new KubelingError(
      `${component} restarted between the two scrapes, so what it counted before the restart is lost.\n` +
        'A reset or a new CRD can restart a component: take the first scrape after those, or pass { allowRestart: true }.',
    );
  }

  /** @internal Detects a restart even if a counter has already exceeded its earlier value. */
  hasRestartedSince(earlier: Metrics): boolean {
    const getIncrease = (names: readonly [string]) =>
      (this.#readSingleValue(names) ?? Number.NaN) - (earlier.#readSingleValue(names) ?? Number.NaN);
    if (this.uptime === undefined)
      return this.families.some((family) => hasCounterReset(family, earlier.#byName.get(family.name)));
    // A start time is derived from the boot time, which moves by a second when the clock is adjusted.
    return getIncrease(METRIC_NAMES.startTime) > 1.001 || getIncrease(METRIC_NAMES.cpu) < 0;
  }

  #readSingleValue([name]: readonly [string]): number | undefined {
    return this.#byName.get(name)?.samples[0]?.value;
  }
}
