/** A rate limiter that allows `capacity` operations at once, and `ratePerSecond` on average. */
export class TokenBucket {
  readonly #capacity: number;
  readonly #ratePerSecond: number;
  #tokenCount: number;
  #refillTime = performance.now();

  constructor(capacity: number, ratePerSecond: number) {
    this.#capacity = capacity;
    this.#ratePerSecond = ratePerSecond;
    this.#tokenCount = capacity;
  }

  tryAcquire(count = 1): boolean {
    const now = performance.now();
    const refillCount = ((now - this.#refillTime) / 1000) * this.#ratePerSecond;
    this.#tokenCount = Math.min(this.#capacity, this.#tokenCount + refillCount);
    this.#refillTime = now;
    if (this.#tokenCount < count) return false;
    this.#tokenCount -= count;
    return true;
  }

  reset(): void {
    this.#tokenCount = this.#capacity;
  }
}
