// JSON-RPC 2.0 with named parameters, and without batches.
import { inspect } from 'node:util';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorCode, getErrorMessage, KubelingError, sanitizeMessage, UsageError } from '../support/errors.ts';
import { isRecord } from '../support/records.ts';

const ERROR_CODES = {
  parse: -32700,
  request: -32600,
  method: -32601,
  params: -32602,
  internal: -32603,
  operation: -32000,
};

export class UnknownMethodError extends UsageError {
  override name = 'UnknownMethodError';
}

export type Dispatch = (method: string, params: unknown) => unknown;

type Outcome = { result: unknown } | { error: { code: number; message: string; data?: { name: string } } };

const formatResponse = (id: unknown, outcome: Outcome): string => JSON.stringify({ jsonrpc: '2.0', id, ...outcome });

function convertError(error: unknown): Outcome {
  // Any other error is a bug in kubeling, so its stack is shown.
  if (!(error instanceof KubelingError || getErrorCode(error)))
    return { error: { code: ERROR_CODES.internal, message: sanitizeMessage(inspect(error)) } };
  const kind = error instanceof UnknownMethodError ? 'method' : error instanceof UsageError ? 'params' : 'operation';
  const { name, message } = error as Error;
  return { error: { code: ERROR_CODES[kind], message: sanitizeMessage(message), data: { name } } };
}

/** Returns the response for an error that belongs to no request. */
export const formatInputError = (error: unknown): string =>
  formatResponse(null, { error: { code: ERROR_CODES.request, message: getErrorMessage(error) } });

/** Returns the response to one line of input, or undefined for a notification or a blank line. It never rejects. */
export async function handleLine(line: string, dispatch: Dispatch): Promise<string | undefined> {
  if (!line.trim()) return undefined;
  let request: unknown;
  try {
    request = JSON.parse(line);
  } catch {
    // The parser's message quotes the line, which may contain a Secret.
    return formatResponse(null, { error: { code: ERROR_CODES.parse, message: 'A line of input is not valid JSON.' } });
  }
  const { jsonrpc, id, method, params = {} } = isRecord(request) ? request : {};
  const responseId = typeof id === 'string' || typeof id === 'number' ? id : null;
  if (jsonrpc !== '2.0' || typeof method !== 'string') {
    const message = 'A request must be one object with "jsonrpc": "2.0" and a "method".';
    return formatResponse(responseId, { error: { code: ERROR_CODES.request, message } });
  }
  const result = Promise.try(dispatch, method, params);
  if (id === undefined) return result.then(() => undefined, logIgnoredError(`Notification ${method}`));
  return result
    .then((value) => formatResponse(responseId, { result: value ?? null }))
    .catch((error) => formatResponse(responseId, convertError(error)));
}
