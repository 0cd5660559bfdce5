import { escapeControlCharacters } from './escape.ts';
import { redactSecrets } from './redact.ts';

/** Returns text that is safe to print: secrets are redacted and control characters are escaped. */
export const sanitizeMessage = (text: string): string => escapeControlCharacters(redactSecrets(text));

/** A failure whose message is written for the user: what happened, why, and what to do. */
export class KubelingError extends Error {
  override name = 'KubelingError';

  constructor(message = '', options?: ErrorOptions) {
    super(sanitizeMessage(message), options);
  }
}

/** The request itself is wrong, and nothing was attempted. The command line exits with 2. */
export class UsageError extends KubelingError {
  override name = 'UsageError';
}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The system error code, such as ENOENT. */
export const getErrorCode = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

export const indentLines = (text: string): string => text.replace(/^/gm, '  ');

/** Appends a line to the message, such as the outcome of a rollback. A `KubelingError` keeps its class and fields. */
export function appendErrorMessage(error: unknown, line: string): KubelingError {
  if (!(error instanceof KubelingError))
    return new KubelingError(`${getErrorMessage(error)}\n${line}`, { cause: error });
  const message = `${error.message}\n${sanitizeMessage(line)}`;
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}
