// A watch cache keeps at least 75 s of events, and its ring buffer frees none until it is full again (watch_cache.go in
// k8s.io/apiserver/pkg/storage/cacher). In a fast suite, only a restart of the apiserver releases the earlier tests' objects.
import type { ControlPlane } from '../cluster/control-plane.ts';
import type { Endpoint } from '../spec/component.ts';
import { APISERVER } from '../support/names.ts';
import { MIB } from '../support/units.ts';
import { fetchMetricSamples } from './barriers/metric-families.ts';

/** A restart costs seconds, so a small heap may grow by more than its own size. */
const MIN_GROWTH_BYTES = 140 * MIB;
const SCRAPE_TIMEOUT_MS = 5000;

/** Compares the heap size of one run of the apiserver with its minimum. */
export class HeapGrowth {
  #minimumBytes = Number.POSITIVE_INFINITY;
  #latestBytes = 0;

  /** Adds the size at which Go next collects garbage. It follows the live heap, and determines the resident memory. */
  async scrapeSample(controlPlane: ControlPlane): Promise<void> {
    const endpoint = controlPlane.getSpec(APISERVER).metrics as Endpoint;
    const samples = await fetchMetricSamples(controlPlane, APISERVER, endpoint, AbortSignal.timeout(SCRAPE_TIMEOUT_MS));
    if (typeof samples !== 'number')
      for (const { value } of samples('go_memstats_next_gc_bytes')) this.addSample(value);
  }

  addSample(heapBytes: number): void {
    this.#minimumBytes = Math.min(this.#minimumBytes, heapBytes);
    this.#latestBytes = heapBytes;
  }

  get needsRestart(): boolean {
    return this.#latestBytes - this.#minimumBytes > Math.max(this.#minimumBytes, MIN_GROWTH_BYTES);
  }
}
