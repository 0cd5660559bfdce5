import { getErrorMessage, indentLines, KubelingError } from '../../support/errors.ts';
import { runWithTimeout } from '../../support/wait.ts';

const READ_TIMEOUT_MS = 10_000;

/** Runs `read` with a timeout, since the cluster of a failed test may not respond. */
export function readWithTimeout<T>(read: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const createError = () => new KubelingError(`no response within ${READ_TIMEOUT_MS / 1000} s`);
  return runWithTimeout({ timeoutMs: READ_TIMEOUT_MS, createError }, read);
}

/**
 * Returns the lines of `read` under a title, or '' if there are none. If `read` fails, the section contains the error.
 */
export async function formatSection(title: string, read: (signal: AbortSignal) => Promise<string[]>): Promise<string> {
  const lines = await readWithTimeout(read).catch((error) => [`unknown: ${getErrorMessage(error)}`]);
  return lines.length ? `${title}:\n${indentLines(lines.join('\n'))}` : '';
}
