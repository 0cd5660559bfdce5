import { startTrace } from '../../support/debug.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';

const TIMEOUT_ERROR = new Error('poll timeout');

/** Polls `check`, and returns whether it passed within `timeoutMs`. The caller must handle false. */
export async function pollUntil(
  description: string,
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
  check: (signal: AbortSignal) => Promise<boolean>,
): Promise<boolean> {
  const finishTrace = startTrace(`wait for ${description}`);
  const poll = (signal: AbortSignal) => waitUntil(() => check(signal), { signal, intervalMs: 2 });
  const hasPassed = await runWithTimeout({ timeoutMs, createError: () => TIMEOUT_ERROR, signal }, poll).catch(
    (error) => {
      if (error !== TIMEOUT_ERROR) throw error;
      return false;
    },
  );
  finishTrace(hasPassed ? 'done' : 'timed out');
  return hasPassed;
}
