import { setTimeout as sleep } from 'node:timers/promises';

/** A token bucket. The returned function waits for a token. */
export function createRateLimiter(perSecond: number, burst: number): () => Promise<void> {
  let tokens = burst;
  let countedAt = performance.now();
  return async () => {
    const now = performance.now();
    tokens = Math.min(burst, tokens + ((now - countedAt) / 1000) * perSecond) - 1;
    countedAt = now;
    if (tokens < 0) await sleep((-tokens / perSecond) * 1000);
  };
}
