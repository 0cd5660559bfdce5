// The debug log: `--verbose` or KUBELING_DEBUG=1. Messages are redacted, and callers pass no key, token or request body.
import { getErrorMessage, sanitizeMessage } from './errors.ts';

export const isDebugEnabled = (): boolean => !['', '0', 'false'].includes(process.env.KUBELING_DEBUG ?? '');

export function logDebug(message: string): void {
  if (!isDebugEnabled()) return;
  const time = new Date().toISOString().slice(11, 23);
  process.stderr.write(`${time} kubeling[${process.pid}] ${sanitizeMessage(message)}\n`);
}

/** Logs the start of a step, wait or subprocess. The returned function logs its outcome and duration. */
export function startTrace(description: string): (outcome: string) => void {
  const startTime = performance.now();
  logDebug(`${description}: started`);
  return (outcome) => logDebug(`${description}: ${outcome} (${Math.round(performance.now() - startTime)} ms)`);
}

export async function traceStep<T>(description: string, work: () => T | Promise<T>): Promise<T> {
  if (!isDebugEnabled()) return work();
  const finish = startTrace(description);
  try {
    const result = await work();
    finish('done');
    return result;
  } catch (error) {
    finish(`failed: ${getErrorMessage(error).split('\n')[0]}`);
    throw error;
  }
}

/** For `.catch`, where the failure of `operation` does not affect the result. */
export const logIgnoredError =
  (operation: string) =>
  (error: unknown): undefined =>
    void logDebug(`${operation}: ignored error: ${getErrorMessage(error)}`);
