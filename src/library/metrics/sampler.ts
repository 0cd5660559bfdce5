import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { filterFailedScrapes, filterSuccessfulScrapes, ScrapeDeltas, type Scrapes } from '../../metrics/scrapes.ts';
import { KubelingError } from '../../support/errors.ts';
import { formatScrapeAdvice, type ScrapeOptions, scrapeComponents } from './scrape.ts';

/** Scrapes the same components repeatedly, and returns the deltas. */
export class MetricsSampler {
  readonly first: Scrapes;
  readonly #scrape: (signal?: AbortSignal) => Promise<Scrapes>;
  readonly #changes: ScrapeDeltas;
  readonly #startTime: number;
  #latest: number;

  static async start(
    controlPlane: ControlPlane,
    components: string[],
    { wanted, signal }: ScrapeOptions,
  ): Promise<MetricsSampler> {
    const scrape = (signal?: AbortSignal) => scrapeComponents(controlPlane, components, { wanted, signal });
    const startTime = performance.now();
    const first = await scrape(signal);
    if (!filterSuccessfulScrapes(first).length) throw createScrapeError(controlPlane, first);
    return new MetricsSampler(scrape, first, startTime);
  }

  private constructor(scrape: (signal?: AbortSignal) => Promise<Scrapes>, first: Scrapes, startTime: number) {
    this.first = first;
    this.#scrape = scrape;
    this.#changes = new ScrapeDeltas(first);
    this.#startTime = startTime;
    this.#latest = startTime;
  }

  /** When the latest sample was taken, in seconds from the first. */
  get elapsed(): number {
    return (this.#latest - this.#startTime) / 1000;
  }

  get restarts(): ScrapeDeltas['restarts'] {
    return this.#changes.restarts;
  }

  async next(signal?: AbortSignal): Promise<Scrapes> {
    const now = performance.now();
    const scrapes = await this.#scrape(signal);
    this.#latest = now;
    return this.#changes.next(scrapes);
  }

  /** Ends without an error when the signal aborts. */
  async *sampleEvery(intervalMs: number, signal: AbortSignal): AsyncGenerator<Scrapes> {
    try {
      for (;;) {
        await sleep(Math.max(0, this.#latest + intervalMs - performance.now()), undefined, { signal });
        yield await this.next(signal);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
}

/** Names each component whose scrape failed. */
export function createScrapeError(controlPlane: ControlPlane, scrapes: Scrapes): KubelingError {
  const failures = filterFailedScrapes(scrapes);
  const lines = failures.map(({ component, problem }) => `Cannot read the metrics of ${component}: ${problem}.`);
  return new KubelingError(
    [...lines, formatScrapeAdvice(controlPlane, failures[0]?.component ?? 'COMPONENT')].join('\n'),
  );
}
