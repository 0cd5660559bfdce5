// An Event recorder has a queue that no metric shows. But while it has items, one of its requests is in flight or throttled.
import { getFlagValue } from '../../components/flags.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import type { SampleSelector } from './metric-families.ts';

/** The default of --kube-api-qps. */
const DEFAULT_QPS = 20;

/**
 * Returns the number of a component's writes that have no response yet. k8s.io/client-go/rest/request.go observes the rate
 * limiter before each attempt, and the duration after the last one.
 */
export function countWritesInFlight(selectSamples: SampleSelector): number {
  const countWrites = (name: string): number =>
    selectSamples(`rest_client_${name}`).reduce(
      (sum, { labels, value }) => sum + (labels.verb === 'GET' ? 0 : value),
      0,
    );
  const finishedCount = countWrites('request_duration_seconds') + countWrites('request_retries_total');
  return countWrites('rate_limiter_duration_seconds') - finishedCount;
}

/** Returns a time in which a client that waits for its rate limiter sends at least one request. */
export function getThrottleDelayMs(spec: ComponentSpec): number {
  const qps = Number(getFlagValue(spec, 'kube-api-qps') ?? DEFAULT_QPS);
  return qps > 0 ? Math.floor(2000 / qps) : 0;
}
