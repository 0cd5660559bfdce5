import { UsageError } from '../support/errors.ts';

/** Observations in buckets, such as the durations of requests. */
export class Histogram {
  /** Upper bounds in ascending order, each with the number of observations at or below it. */
  readonly buckets: readonly (readonly [bound: number, count: number])[];
  readonly sum: number;

  /** Counts with the same bound are summed. */
  constructor(buckets: Iterable<readonly [bound: number, count: number]> = [], sum = 0) {
    const counts = new Map<number, number>();
    for (const [bound, count] of buckets) counts.set(bound, (counts.get(bound) ?? 0) + count);
    this.buckets = [...counts].sort(([a], [b]) => a - b);
    this.sum = sum;
  }

  get count(): number {
    return this.buckets.at(-1)?.[1] ?? 0;
  }

  /** Exact, where a quantile is an estimate. NaN with no observations. */
  get mean(): number {
    return this.count ? this.sum / this.count : Number.NaN;
  }

  /** As `histogram_quantile`: interpolates linearly within a bucket. NaN with no observations. */
  quantile(q: number): number {
    if (!(q >= 0 && q <= 1)) throw new UsageError(`A quantile is from 0 to 1, not ${q}. For p99, pass 0.99.`);
    const { buckets, count } = this;
    if (!count || buckets.length < 2 || buckets.at(-1)?.[0] !== Infinity) return Number.NaN;
    const rank = q * count;
    let [lower, below] = [0, 0];
    for (const [index, [bound, atOrBelow]] of buckets.slice(0, -1).entries()) {
      if (atOrBelow >= rank) {
        return index === 0 && bound <= 0 ? bound : lower + (bound - lower) * ((rank - below) / (atOrBelow - below));
      }
      [lower, below] = [bound, Math.max(below, atOrBelow)];
    }
    return lower;
  }

  plus(other: Histogram): Histogram {
    return new Histogram([...this.buckets, ...other.buckets], this.sum + other.sum);
  }

  toJSON(): { count: number; mean: number; p50: number; p99: number } {
    return { count: this.count, mean: this.mean, p50: this.quantile(0.5), p99: this.quantile(0.99) };
  }
}
