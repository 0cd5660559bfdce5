import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** Returns true after `ms`, or false as soon as `signal` aborts. */
export const sleepUnlessAborted = (ms: number, signal?: AbortSignal): Promise<boolean> =>
  sleep(ms, true, { signal }).catch(() => false);

/** Polls `check` until its result is truthy. When the signal aborts, rejects with its reason. */
export async function waitUntil<T>(
  check: () => T | Promise<T>,
  { signal, intervalMs = 10 }: { signal: AbortSignal; intervalMs?: number },
): Promise<Exclude<T, false | null | undefined>> {
  for (;;) {
    signal.throwIfAborted();
    const result = await check();
    if (result) return result as Exclude<T, false | null | undefined>;
    await sleepUnlessAborted(intervalMs, signal);
  }
}

/**
 * Runs `work` with a signal that aborts when `parent` does, when the timeout expires (with the result of `createError`),
 * and when `work` settles.
 */
export async function runWithTimeout<T>(
  { timeoutMs, createError, signal: parent }: { timeoutMs: number; createError: () => Error; signal?: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent?.throwIfAborted();
  const controller = createAbortController();
  const forwardAbort = () => controller.abort(parent?.reason);
  const timer = setTimeout(() => controller.abort(createError()), timeoutMs);
  parent?.addEventListener('abort', forwardAbort);
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', forwardAbort);
    controller.abort();
  }
}

/** A controller whose signal any number of requests may share without a listener warning. */
export function createAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Settles as `promise` does, or rejects with the reason of `signal` if that aborts first. */
export async function raceAbort<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  signal.throwIfAborted();
  using _listener = addAbortListener(signal, () => reject(signal.reason));
  return await Promise.race([promise, aborted]);
}

/** Rejects with the first failure in `promises`, but only after all have settled, so that no work is left running. */
export async function settlePromises(promises: unknown[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}
