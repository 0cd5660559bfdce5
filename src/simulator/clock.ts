/** The time of one sync of a pod. It also collects the time at which the next sync is due. */
export class Clock {
  readonly now: number;
  nextSyncTime: number | undefined;
  readonly #lastWriteTime: number | undefined;
  #timestamp: string | undefined;

  /** The apiserver stores whole seconds. `lastWriteTime` restores the milliseconds of the timestamps of the last write. */
  constructor(now: number, lastWriteTime?: number) {
    this.now = now;
    this.#lastWriteTime = lastWriteTime;
  }

  get timestamp(): string {
    this.#timestamp ??= new Date(this.now).toISOString();
    return this.#timestamp;
  }

  /** Whether `durationMs` has elapsed since the timestamp. If not, a sync is scheduled for that time. */
  hasElapsed(since: string, durationMs: number): boolean {
    if (durationMs === 0) return true;
    const remainingMs = this.#parseTimestamp(since) + durationMs - this.now;
    if (remainingMs > 0) this.scheduleSync(remainingMs);
    return remainingMs <= 0;
  }

  scheduleSync(delayMs: number): void {
    this.nextSyncTime = Math.min(this.nextSyncTime ?? Number.POSITIVE_INFINITY, this.now + delayMs);
  }

  #parseTimestamp(timestamp: string): number {
    if (timestamp === this.#timestamp) return this.now;
    const stored = Date.parse(timestamp);
    const written = this.#lastWriteTime ?? stored;
    return written - (written % 1000) === stored ? written : stored;
  }
}
