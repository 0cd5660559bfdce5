import { createInterface } from 'node:readline';
import pRetry from 'p-retry';
import { KubelingError } from '../support/errors.ts';
import { toUnicodeEscape } from '../support/escape.ts';
import { redactJson, redactSecrets } from '../support/redact.ts';
import { HttpClient, type HttpResponse, type RequestOptions, readResponse } from './http.ts';
import type { KubeObject, Status, WatchEvent } from './objects.ts';

/** An error response from the apiserver. */
export class ApiError extends KubelingError {
  override name = 'ApiError';
  /** The HTTP status, such as 404. */
  readonly status: number;
  /** The `reason` of the Status, such as `AlreadyExists`. */
  readonly reason: string | undefined;
  readonly details: Status['details'];

  constructor({ code, message, reason, details }: Status) {
    super(message);
    this.status = code;
    this.reason = reason;
    this.details = redactJson(details);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);

/** For `.catch`: converts an ApiError with one of these statuses to undefined. */
export const ignoreStatus =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!hasStatus(error, ...statuses)) throw error;
  };

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};

/** An apply's body is parsed as YAML, which rejects or folds these characters unless they are escaped. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** About 6.5 s in total. */
const THROTTLING_BACKOFF = { retries: 16, minTimeout: 5, factor: 1.5 };

export type CallOptions = Omit<RequestOptions, 'body'>;

/** JSON calls to a Kubernetes API, by path. */
export class ApiClient extends HttpClient {
  get<T = KubeObject>(path: string, options?: CallOptions): Promise<T> {
    return this.call('GET', path, undefined, options);
  }

  post<T = KubeObject>(path: string, body: unknown, options?: CallOptions): Promise<T> {
    return this.call('POST', path, body, options);
  }

  put<T = KubeObject>(path: string, body: unknown, options?: CallOptions): Promise<T> {
    return this.call('PUT', path, body, options);
  }

  /** `apply` is a forced server-side apply, as the manager `kubeling`. */
  patch<T = KubeObject>(
    path: string,
    type: keyof typeof PATCH_TYPES,
    body: unknown,
    options?: CallOptions,
  ): Promise<T> {
    const query = type === 'apply' ? { fieldManager: 'kubeling', force: true, ...options?.query } : options?.query;
    const headers = { 'content-type': PATCH_TYPES[type], ...options?.headers };
    return this.call('PATCH', path, body, { ...options, query, headers });
  }

  delete<T = KubeObject>(path: string, deleteOptions?: object, options?: CallOptions): Promise<T> {
    return this.call('DELETE', path, deleteOptions, options);
  }

  async call<T>(method: string, path: string, body: unknown, options: CallOptions = {}): Promise<T> {
    const request = {
      ...options,
      body: body === undefined ? undefined : JSON.stringify(body).replace(UNSAFE_IN_YAML, toUnicodeEscape),
      headers: { accept: 'application/json', 'content-type': 'application/json', ...options.headers },
    };
    let isThrottled = false;
    const send = async () => {
      isThrottled = false;
      const response = await this.send(method, path, request);
      if (response.status < 300) return JSON.parse(response.body.toString());
      // With Retry-After the request was not executed. A watch cache initializes much sooner than the header states.
      isThrottled = response.status === 429 && 'retry-after' in response.headers;
      throw createApiError(response, path);
    };
    return pRetry(send, { ...THROTTLING_BACKOFF, signal: options.signal, shouldRetry: () => isThrottled });
  }

  /** One watch, until the server ends it. An error event, such as 410 for an expired version, is thrown. */
  async *watch<T = KubeObject>(path: string, options: CallOptions = {}): AsyncGenerator<WatchEvent<T>> {
    const response = await this.stream(path, { ...options, query: { ...options.query, watch: true } });
    if (response.statusCode !== 200) throw createApiError(await readResponse(response), path);
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(this.filterWatchLine(line, path));
        if (event.type === 'ERROR') throw new ApiError(event.object);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  /** Lets a subclass remove from an event's JSON what it does not need parsed. */
  protected filterWatchLine(line: string, _path: string): string {
    return line;
  }
}

function createApiError({ status, headers, body }: HttpResponse, path: string): ApiError {
  const text = body.toString();
  const stated = headers['content-type']?.includes('json') && text ? JSON.parse(text) : {};
  const original = String(stated.message ?? (text.trim() || `HTTP ${status}`));
  // Old apiservers omit the kind, so only `path` identifies a Secret. Values that remain lose their Go wrapper type.
  const message = (/\/secrets(\/|$)/.test(path) ? redactSecrets(original) : original).replace(
    /&value\.valueUnstructured\{Value:(.*)\}/g,
    '$1',
  );
  return new ApiError({ ...stated, message, code: status });
}
