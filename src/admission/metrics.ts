import { collectProcessMetrics, renderMetrics } from '../kube/exposition.ts';

const BOUNDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, Number.POSITIVE_INFINITY];

const createCounters = () => ({
  allowed: 0,
  denied: 0,
  seconds: 0,
  buckets: BOUNDS.map((bound) => ({ bound, count: 0 })),
});

/** Counts and times reviews by route. */
export class ReviewMetrics {
  readonly #counters: Map<string, ReturnType<typeof createCounters>>;

  constructor(routes: Iterable<string>) {
    this.#counters = new Map([...routes].map((route) => [route, createCounters()]));
  }

  record(route: string, allowed: boolean, seconds: number): void {
    const counters = this.#counters.get(route) ?? createCounters();
    counters[allowed ? 'allowed' : 'denied']++;
    counters.seconds += seconds;
    for (const bucket of counters.buckets) if (seconds <= bucket.bound) bucket.count++;
  }

  render(): string {
    const entries = [...this.#counters];
    return renderMetrics([
      ...collectProcessMetrics(),
      {
        name: 'kubeling_admission_reviews_total',
        help: 'Reviews that were answered, by route and result.',
        type: 'counter',
        samples: entries.flatMap(([route, counters]) =>
          (['allowed', 'denied'] as const).map((result) => ({ value: counters[result], labels: { route, result } })),
        ),
      },
      {
        name: 'kubeling_admission_review_duration_seconds',
        help: 'The time to decide on a review, by route.',
        type: 'histogram',
        samples: entries.flatMap(([route, { allowed, denied, seconds, buckets }]) => [
          ...buckets.map(({ bound, count }) => ({
            suffix: '_bucket',
            value: count,
            labels: { route, le: Number.isFinite(bound) ? String(bound) : '+Inf' },
          })),
          { suffix: '_sum', value: seconds, labels: { route } },
          { suffix: '_count', value: allowed + denied, labels: { route } },
        ]),
      },
    ]);
  }
}
