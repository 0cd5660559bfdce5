import { Metrics } from './metrics.ts';

export interface FailedScrape {
  component: string;
  problem: string;
}

/** The outcome of scraping several components at one moment. */
export type Scrapes = (Metrics | FailedScrape)[];

export const filterSuccessfulScrapes = (scrapes: Scrapes): Metrics[] =>
  scrapes.filter((scrape) => scrape instanceof Metrics);

export const filterFailedScrapes = (scrapes: Scrapes): FailedScrape[] =>
  scrapes.filter((scrape) => 'problem' in scrape);

/** Converts a sequence of scrapes to deltas, across outages and restarts. */
export class ScrapeDeltas {
  /** The restarts so far, with the start time of the new process as Unix time in milliseconds. */
  readonly restarts: { component: string; time: number }[] = [];
  readonly #startTime: number;
  readonly #latest: Map<string, Metrics>;

  constructor(first: Scrapes) {
    this.#startTime = Math.min(...filterSuccessfulScrapes(first).map(({ time }) => time));
    this.#latest = new Map(filterSuccessfulScrapes(first).map((scrape) => [scrape.component, scrape]));
  }

  next(scrapes: Scrapes): Scrapes {
    return scrapes.map((scrape) => {
      if (!(scrape instanceof Metrics)) return scrape;
      const earlier = this.#latest.get(scrape.component);
      this.#latest.set(scrape.component, scrape);
      if (earlier && earlier.time <= scrape.time) {
        if (scrape.hasRestartedSince(earlier)) {
          const time = Math.max(earlier.time, scrape.time - (scrape.uptime ?? 0) * 1000);
          this.restarts.push({ component: scrape.component, time });
        }
        return scrape.since(earlier, { allowRestart: true });
      }
      // Without a previous scrape, the counts belong to this run only if the process started during it.
      const startedMeanwhile = (scrape.uptime ?? Infinity) <= (scrape.time - this.#startTime) / 1000 + 1;
      return startedMeanwhile ? scrape : scrape.since(scrape);
    });
  }
}
