import { type Interval, joinIntervals } from './intervals.ts';
import type { Summary } from './summary.ts';

export const MAX_INTERVALS = 600;

export interface RecordingSubject {
  cluster: string;
  kubeVersion: string;
  runtime: string;
  command?: string[];
}

export interface RecordingEvent {
  type: 'reset' | 'restart' | 'node-failure' | 'node-recovery';
  /** Seconds from the start. */
  at: number;
  /** The name of the component or node. */
  subject?: string;
}

/** From the first scrape that failed to the next that succeeded, in seconds from the start. */
export interface Outage {
  component: string;
  start: number;
  end: number;
}

/** A finished recording. As JSON, it is what `--out FILE.json` holds. */
export interface Recording extends RecordingSubject {
  format: 'kubeling-metrics';
  version: 1;
  startedAt: string;
  exitCode?: number;
  events: RecordingEvent[];
  outages: Outage[];
  total: Interval;
  /** The first has zero duration: it holds the initial gauge values. */
  intervals: Interval[];
}

/** Collects intervals in bounded memory: at capacity, it merges adjacent intervals and halves the resolution. */
export class Timeline {
  #intervals: Interval[] = [];
  readonly #start: Interval;
  readonly #outages: Outage[] = [];
  readonly #openOutages = new Map<string, Outage>();
  /** The number of samples per interval, and the remaining capacity of the last interval. */
  #stride = 1;
  #room = 0;

  constructor(start: Summary) {
    this.#start = { end: 0, seconds: 0, ...start };
    this.#trackOutages(start, 0);
  }

  /** `end` is in seconds from the start. */
  add(summary: Summary, end: number): void {
    this.#trackOutages(summary, end);
    const last = this.#intervals.at(-1);
    const interval = { end, seconds: end - (last?.end ?? 0), ...summary };
    if (last && this.#room > 0) {
      this.#intervals.splice(-1, 1, joinIntervals(last, interval));
      this.#room--;
      return;
    }
    if (this.#intervals.length === MAX_INTERVALS) {
      this.#intervals = joinPairs(this.#intervals);
      this.#stride *= 2;
    }
    this.#intervals.push(interval);
    this.#room = this.#stride - 1;
  }

  #trackOutages({ components }: Summary, time: number): void {
    for (const [component, { problem }] of Object.entries(components)) {
      let outage = this.#openOutages.get(component);
      if (problem && !outage) {
        outage = { component, start: time, end: time };
        this.#outages.push(outage);
        this.#openOutages.set(component, outage);
      }
      if (outage) outage.end = time;
      if (!problem) this.#openOutages.delete(component);
    }
  }

  finish(): Pick<Recording, 'total' | 'intervals' | 'outages'> {
    const intervals = [...this.#intervals];
    const [before, last] = intervals.slice(-2);
    // Rates over the very short final interval are mostly noise.
    if (before && last && last.seconds < before.seconds / 2) intervals.splice(-2, 2, joinIntervals(before, last));
    return {
      outages: this.#outages,
      total: intervals.reduce(joinIntervals, this.#start),
      intervals: [this.#start, ...intervals],
    };
  }
}

const joinPairs = (intervals: Interval[]) =>
  intervals.flatMap((second, index) => (index % 2 ? [joinIntervals(intervals[index - 1] as Interval, second)] : []));
