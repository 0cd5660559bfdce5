import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { ApiError } from '../kube/api.ts';
import type { Status } from '../kube/objects.ts';
import { getErrorMessage } from '../support/errors.ts';
import { createAbortController } from '../support/wait.ts';

export interface RequestContext {
  request: IncomingMessage;
  response: ServerResponse;
  /** The path's segments, such as `['containerLogs', 'default', 'web', 'app']`. */
  segments: string[];
  query: URLSearchParams;
  /** Aborts when the client disconnects. */
  signal: AbortSignal;
}

export const createStatusError = (code: number, reason: string, message: string): ApiError =>
  new ApiError({ code, reason, message });

export const createNotFoundError = (): ApiError =>
  createStatusError(404, 'NotFound', 'the simulator does not serve this path');

export function sendJson(response: ServerResponse, body: unknown, status = 200): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

export function convertToStatus(error: unknown): Status & { kind: string; apiVersion: string; status: string } {
  const { status: code, reason } = error instanceof ApiError ? error : { status: 500, reason: 'InternalError' };
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason, message: getErrorMessage(error) };
}

/** Parses each request for `handleRequest`, and sends what it throws as a Status. */
export const createRequestListener =
  (handleRequest: (context: RequestContext) => Promise<void>): RequestListener =>
  (request, response) => {
    const [path = '', search] = (request.url ?? '').split('?');
    const controller = createAbortController();
    response.on('close', () => controller.abort());
    const segments = path.split('/').filter(Boolean);
    const context = { request, response, segments, query: new URLSearchParams(search), signal: controller.signal };
    handleRequest(context).catch((error) => {
      if (response.headersSent) return void response.end();
      const status = convertToStatus(error);
      const { code, message } = status;
      // The apiserver quotes the body of a failed log request verbatim. Elsewhere it expects a Status.
      if (segments[0] === 'containerLogs') response.writeHead(code, { 'content-type': 'text/plain' }).end(message);
      else sendJson(response, status, code);
    });
  };
