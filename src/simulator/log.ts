import { getErrorMessage } from '../support/errors.ts';

const REPEAT_INTERVAL_MS = 5000;
let lastFailure = { message: '', time: 0 };

export const logMessage = (text: string): void => console.error(`${new Date().toISOString()} ${text}`);

/** Logs a repeated error once per interval: while the apiserver is down, every request fails with the same one. */
export function logFailure(operation: string, error: unknown): void {
  const message = getErrorMessage(error);
  if (message === lastFailure.message && Date.now() - lastFailure.time < REPEAT_INTERVAL_MS) return;
  lastFailure = { message, time: Date.now() };
  logMessage(`Cannot ${operation}: ${message}`);
}
