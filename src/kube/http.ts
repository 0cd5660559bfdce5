import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { getErrorCode } from '../support/errors.ts';

/** A server and the credentials for it. Certificates and keys are PEM text. */
export interface Connection {
  server: string;
  ca?: string;
  cert?: string;
  key?: string;
  token?: string;
  /** The name that the server's certificate must have, if not the host in `server`. */
  serverName?: string;
  /** The key exchange groups of TLS. Default: Node's. */
  ecdhCurve?: string;
}

/** For a cluster's own components. Node's post-quantum default doubles the time of a handshake. */
export const COMPONENT_ECDH_CURVE = 'X25519:P-256';

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: string | Buffer;
  signal?: AbortSignal;
}

export interface HttpResponse {
  status: number;
  headers: IncomingMessage['headers'];
  body: Buffer;
}

export interface ClientOptions {
  maxSockets?: number;
  userAgent?: string;
  /** Called before each request, for credentials that rotate or need their own agent. */
  credentials?: () => Promise<https.RequestOptions>;
}

/** Keep-alive requests to one server. TLS is always verified, no proxy is used, and idle sockets are unreferenced. */
export class HttpClient {
  readonly connection: Connection;
  readonly #transport: typeof http | typeof https;
  readonly #pool: http.Agent;
  /** Streams stay out of the pool, where they would starve short requests. */
  readonly #streams: http.Agent;
  readonly #target: { host: string; port: string };
  readonly #credentials: ClientOptions['credentials'];
  readonly #prefix: string;
  readonly #headers: Record<string, string>;

  constructor(connection: Connection, { maxSockets = 16, userAgent = 'kubeling', credentials }: ClientOptions = {}) {
    const { server, ca, cert, key, token, serverName, ecdhCurve } = connection;
    const url = new URL(server);
    const secure = url.protocol === 'https:';
    const tls = secure && {
      secureContext: createSecureContext({ ca, cert, key, ecdhCurve }),
      servername: serverName,
      rejectUnauthorized: true,
    };
    this.connection = connection;
    this.#transport = secure ? https : http;
    this.#pool = new this.#transport.Agent({ ...tls, keepAlive: true, maxSockets });
    this.#streams = new this.#transport.Agent({ ...tls });
    this.#target = { host: url.hostname.replace(/^\[|\]$/g, ''), port: url.port };
    this.#credentials = credentials;
    this.#prefix = url.pathname.replace(/\/$/, '');
    this.#headers = { 'user-agent': userAgent, ...(token && { authorization: `Bearer ${token}` }) };
  }

  /** Sends a request and reads the whole response, for any status. */
  async send(method: string, path: string, options: RequestOptions = {}): Promise<HttpResponse> {
    return readResponse(await this.#open(this.#pool, method, path, options));
  }

  /** Opens a streaming response, such as a watch, on a dedicated socket. */
  stream(path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    return this.#open(this.#streams, 'GET', path, options);
  }

  close(): void {
    this.#pool.destroy();
    this.#streams.destroy();
  }

  async #open(agent: http.Agent, method: string, path: string, options: RequestOptions): Promise<IncomingMessage> {
    const { body, signal, query } = options;
    const dynamicCredentials = await this.#credentials?.();
    const headers = {
      ...dynamicCredentials?.headers,
      ...this.#headers,
      ...(body && { 'content-length': Buffer.byteLength(body) }),
      ...options.headers,
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const request = this.#transport.request(
        {
          ...this.#target,
          agent,
          ...dynamicCredentials,
          method,
          headers,
          path: this.#prefix + path + formatQueryString(path, query),
        },
        (received) => {
          response = received;
          resolve(received);
        },
      );
      // Not Node's `signal` option: it stays attached to a keep-alive socket, and would abort a later request.
      // A request can outlive its response, and must then keep its socket.
      const abort = () => response?.readableEnded || request.destroy(signal?.reason);
      signal?.addEventListener('abort', abort);
      request.on('close', () => signal?.removeEventListener('abort', abort));
      request.on('error', (error) => {
        const idleSocketWasClosed = request.reusedSocket && getErrorCode(error) === 'ECONNRESET';
        if (idleSocketWasClosed && method === 'GET') resolve(this.#open(agent, method, path, options));
        else reject(error);
      });
      if (signal?.aborted) abort();
      else request.end(body);
    });
  }
}

export function readResponse(response: IncomingMessage): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
    response.on('end', () =>
      resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) }),
    );
  });
}

function formatQueryString(path: string, query: RequestOptions['query']): string {
  if (!query) return '';
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, String(value));
  return search.size ? `${path.includes('?') ? '&' : '?'}${search}` : '';
}
