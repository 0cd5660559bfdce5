import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
} from 'node:http2';
import type { Connection } from '../kube/http.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { MIB } from '../support/units.ts';

const PREFIX_BYTES = 5;
const WINDOW_BYTES = 16 * MIB;
const IDLE_TIMEOUT_MS = 30_000;

export interface GrpcCall {
  method: string;
  request: Buffer;
  signal: AbortSignal;
  /** Returns true to end the call. */
  onMessage(message: Buffer): boolean;
  /** `streaming` keeps the request open, as a watch needs. `background` also lets the process exit during the call. */
  mode?: 'streaming' | 'background';
}

/** A gRPC connection to etcd that is opened on demand. While idle it does not keep the process alive. */
export class GrpcChannel {
  readonly #connection: Connection;
  #session: ClientHttp2Session | undefined;
  readonly #openStreams = new Set<ClientHttp2Stream>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Sends one request, and retries it once on a new connection. The request must be idempotent. */
  async sendRequest(call: GrpcCall): Promise<void> {
    const reused = this.#session;
    try {
      await this.#send(call).catch((error) => {
        // etcd may have been restarted since the connection was last used.
        if (!reused || !(reused.destroyed || reused.closed) || call.signal.aborted) throw error;
        return this.#send(call);
      });
    } catch (cause) {
      call.signal.throwIfAborted();
      const advice = 'Check `kubeling logs etcd`, then try again.';
      throw new KubelingError(`The etcd request ${call.method} failed: ${getErrorMessage(cause)}\n${advice}`, {
        cause,
      });
    }
  }

  #connect(): ClientHttp2Session {
    if (this.#session && !this.#session.destroyed && !this.#session.closed) return this.#session;
    const { server, ca, cert, key, serverName, ecdhCurve } = this.#connection;
    const session = connect(server, {
      ...{ ca, cert, key, ecdhCurve, servername: serverName, rejectUnauthorized: true },
      settings: { initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: 1024,
    });
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.setTimeout(IDLE_TIMEOUT_MS, () => session.close());
    // Each open call also rejects.
    session.on('error', logIgnoredError('etcd connection'));
    this.#session = session;
    return session;
  }

  #send({ method, request, signal, onMessage, mode }: GrpcCall): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const session = this.#connect();
      const stream = session.request({
        ':method': 'POST',
        ':path': method,
        'content-type': 'application/grpc',
        te: 'trailers',
      });
      let outcome: IncomingHttpHeaders = {};
      const setOutcome = (headers: IncomingHttpHeaders) => {
        outcome = headers;
      };
      const deliver = (message: Buffer) => {
        if (!onMessage(message)) return;
        resolve();
        stream.close(constants.NGHTTP2_CANCEL);
      };
      // A stalled etcd would not complete a graceful close.
      const abort = () => (mode === 'background' ? stream.close(constants.NGHTTP2_CANCEL) : session.destroy());
      signal.addEventListener('abort', abort);
      if (mode !== 'background') this.#openStreams.add(stream);
      if (this.#openStreams.size) session.ref();
      else session.unref();
      stream
        .on('response', setOutcome)
        .on('trailers', setOutcome)
        .on('data', createMessageReader(deliver))
        .on('error', reject);
      stream.on('close', () => {
        signal.removeEventListener('abort', abort);
        this.#openStreams.delete(stream);
        if (this.#openStreams.size === 0) for (const each of [session, this.#session]) each?.unref();
        if (outcome['grpc-status'] === '0') resolve();
        else reject(new Error(decodeURIComponent(String(outcome['grpc-message'] ?? 'the connection ended'))));
      });
      const prefix = Buffer.alloc(PREFIX_BYTES);
      prefix.writeUInt32BE(request.length, 1);
      stream[mode ? 'write' : 'end'](Buffer.concat([prefix, request]));
    });
  }
}

/** Splits a stream of chunks into length-prefixed messages, and copies a large message only once. */
function createMessageReader(onMessage: (message: Buffer) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let bufferedBytes = 0;
  let requiredBytes = PREFIX_BYTES;
  return (chunk) => {
    chunks.push(chunk);
    bufferedBytes += chunk.length;
    if (bufferedBytes < requiredBytes) return;
    let bytes = Buffer.concat(chunks);
    for (;;) {
      requiredBytes = PREFIX_BYTES + (bytes.length < PREFIX_BYTES ? 0 : bytes.readUInt32BE(1));
      if (bytes.length < requiredBytes) break;
      onMessage(bytes.subarray(PREFIX_BYTES, requiredBytes));
      bytes = bytes.subarray(requiredBytes);
    }
    chunks = [bytes];
    bufferedBytes = bytes.length;
  };
}
