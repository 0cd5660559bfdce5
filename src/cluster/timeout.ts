import type { Settings } from '../config/schema/cluster.ts';
import { traceStep } from '../support/debug.ts';
import { WaitTimeoutError } from '../support/error-classes.ts';
import { runWithTimeout } from '../support/wait.ts';

/** Bounds a step by the cluster's timeout. `operation` begins a sentence. */
export function runWithClusterTimeout<T>(
  operation: string,
  { timeout }: Settings,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const createError = () =>
    new WaitTimeoutError(
      `${operation} took more than ${timeout / 1000} s. Raise --timeout if it is only slow.`,
      timeout,
    );
  return traceStep(operation, () => runWithTimeout({ timeoutMs: timeout, createError, signal }, work));
}
