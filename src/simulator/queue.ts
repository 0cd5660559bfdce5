import { type ApiClient, hasStatus } from '../kube/api.ts';
import { logFailure } from './log.ts';

export const CONCURRENT_WRITES = 16;
const MAX_RETRY_DELAY_MS = 5000;
const MAX_IMMEDIATE_RETRIES = 5;

interface Job {
  reconcile(object: unknown): Promise<void>;
  object?: unknown;
  failureCount: number;
}

/**
 * A queue keyed by API path: one job runs at a time for each path, and only the newest. Whole objects are held only here.
 * A job without an object, or after a conflict, gets it from the apiserver, and is dropped if the object is gone.
 */
export class WorkQueue {
  readonly #api: Pick<ApiClient, 'get'>;
  readonly #concurrency: number;
  readonly #waiting = new Map<string, Job>();
  readonly #running = new Set<string>();
  readonly #retryTimers = new Map<string, NodeJS.Timeout>();
  readonly #idleCallbacks: (() => void)[] = [];
  #isPaused = true;

  /** A new queue is paused. */
  constructor(api: Pick<ApiClient, 'get'>, concurrency = CONCURRENT_WRITES) {
    this.#api = api;
    this.#concurrency = concurrency;
  }

  /** The number of jobs that wait or run. Those in back-off are not counted. */
  get size(): number {
    return this.#waiting.size + this.#running.size;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  add<T>(path: string, reconcile: (object: T) => Promise<void>, object?: T): void {
    this.cancel(path);
    this.#waiting.set(path, { reconcile, object, failureCount: 0 });
    this.#dispatch();
  }

  cancel(path: string): void {
    this.#waiting.delete(path);
    clearTimeout(this.#retryTimers.get(path));
    this.#retryTimers.delete(path);
  }

  /** Drops every job that has not started. */
  clear(): void {
    for (const path of [...this.#waiting.keys(), ...this.#retryTimers.keys()]) this.cancel(path);
  }

  /** Starts no job until `resume`. Resolves when the running jobs have ended. */
  pause(): Promise<void> {
    this.#isPaused = true;
    return this.waitUntilIdle();
  }

  resume(): void {
    this.#isPaused = false;
    this.#dispatch();
  }

  /** Resolves when no job is running or runnable. Jobs in back-off do not count, because they may never succeed. */
  waitUntilIdle(): Promise<void> {
    return new Promise((resolve) => {
      this.#idleCallbacks.push(resolve);
      this.#dispatch();
    });
  }

  #dispatch(): void {
    for (const [path, job] of this.#waiting) {
      if (this.#isPaused || this.#running.size >= this.#concurrency) break;
      if (this.#running.has(path)) continue;
      this.#waiting.delete(path);
      this.#running.add(path);
      void this.#runJob(path, job);
    }
    if (this.#running.size === 0) for (const resolve of this.#idleCallbacks.splice(0)) resolve();
  }

  async #runJob(path: string, { reconcile, object, failureCount }: Job): Promise<void> {
    try {
      await reconcile(await (object ?? this.#api.get(path)));
    } catch (error) {
      if (!hasStatus(error, 404) && !this.#waiting.has(path)) {
        this.#retryJob(path, { reconcile, failureCount: failureCount + 1 }, error);
      }
    }
    this.#running.delete(path);
    this.#dispatch();
  }

  #retryJob(path: string, job: Job, error: unknown): void {
    if (hasStatus(error, 409) && job.failureCount <= MAX_IMMEDIATE_RETRIES) {
      this.#waiting.set(path, job);
      return;
    }
    logFailure(`update ${path}`, error);
    const requeue = () => {
      this.#retryTimers.delete(path);
      this.#waiting.set(path, job);
      this.#dispatch();
    };
    this.#retryTimers.set(path, setTimeout(requeue, Math.min(25 * 2 ** job.failureCount, MAX_RETRY_DELAY_MS)));
  }
}
