import { existsSync, readFileSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import Docker from 'dockerode';
import { getErrorCode, getErrorMessage, indentLines, KubelingError } from '../../support/errors.ts';
import { describeEndpoint, type EngineEndpoint, parseEndpointAddress } from './endpoint.ts';

/** The inactivity timeout of a non-streaming request. */
const REQUEST_TIMEOUT_MS = 60_000;

/** An error response from the engine. */
export class EngineApiError extends KubelingError {
  readonly status: number;
  /** The engine's error message. */
  readonly reason: string;

  constructor(message: string, status: number, reason: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** Nothing listens at the endpoint. */
export class EngineUnavailableError extends KubelingError {}

/** For `.catch`: converts an EngineApiError with one of these statuses to undefined. */
export const ignoreEngineStatus =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof EngineApiError && statuses.includes(error.status))) throw error;
  };

/** A client for one engine. Every error names the endpoint. */
export class Engine {
  readonly endpoint: EngineEndpoint;
  readonly #agent: http.Agent;
  readonly #calls: Docker;
  readonly #streams: Docker;

  constructor(endpoint: EngineEndpoint) {
    const address = parseEndpointAddress(endpoint);
    const tls = 'host' in address && endpoint.tlsDirectory ? readTls(endpoint.tlsDirectory) : undefined;
    this.endpoint = endpoint;
    // A dedicated agent, without proxy or keep-alive.
    this.#agent = tls ? new https.Agent() : new http.Agent();
    // dockerode fills omitted options from the environment, which may select another engine than the cluster's.
    const unsetOptions = { host: undefined, ca: undefined, cert: undefined, key: undefined, pathPrefix: '/' };
    const options = {
      ...unsetOptions,
      ...address,
      ...tls,
      protocol: tls ? 'https' : 'http',
      agent: this.#agent,
    } as const;
    this.#calls = new Docker({ ...options, timeout: REQUEST_TIMEOUT_MS });
    this.#streams = new Docker({ ...options, timeout: 0 });
  }

  /** Sends a request. `operation` completes "The engine could not…". */
  async call<T>(operation: string, request: (docker: Docker) => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await request(this.#calls);
    } catch (error) {
      throw signal?.aborted ? signal.reason : this.#wrapError(operation, error);
    }
  }

  /** Reads a streaming response. dockerode's methods buffer some of these, and never settle if the engine exits. */
  async *stream(
    operation: string,
    {
      signal,
      query,
      body = {},
      ...request
    }: { method: string; path: string; query?: object; body?: object; authconfig?: object; signal?: AbortSignal },
    decode: (response: IncomingMessage, docker: Docker) => AsyncIterable<Buffer> = (response) => response,
  ): AsyncGenerator<Buffer> {
    let response: IncomingMessage | undefined;
    try {
      const path = `${request.path}?`;
      const options = { _query: query ?? {}, _body: body };
      const dialOptions = {
        ...request,
        path,
        options,
        abortSignal: signal,
        isStream: true,
        statusCodes: { 200: true },
      };
      response = await new Promise<IncomingMessage>((resolve, reject) =>
        this.#streams.modem.dial(dialOptions, (error, reply) =>
          error ? reject(error) : resolve(reply as IncomingMessage),
        ),
      );
      yield* decode(response, this.#streams);
    } catch (error) {
      throw signal?.aborted ? signal.reason : this.#wrapError(operation, error);
    } finally {
      response?.destroy();
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  #wrapError(operation: string, cause: unknown): KubelingError {
    const engine = `Docker engine at ${describeEndpoint(this.endpoint)}`;
    const { statusCode } = cause as { statusCode?: number };
    if (statusCode) {
      const reason = getErrorMessage(cause)
        .replace(/^\(HTTP code \d+\) .*? - /, '')
        .trim();
      return new EngineApiError(`The ${engine} could not ${operation}.\n${indentLines(reason)}`, statusCode, reason);
    }
    const code = getErrorCode(cause);
    if (code === 'ENOENT' || code === 'ECONNREFUSED') {
      return new EngineUnavailableError(`Cannot reach a ${engine}: nothing listens there.\n${HOW_TO_START}`, { cause });
    }
    if (code === 'EACCES' || code === 'EPERM') {
      const advice =
        'Join the group that owns the socket (usually `docker`) and log in again, or use a rootless engine.';
      return new KubelingError(`This user may not use the ${engine}.\n${advice}`, { cause });
    }
    const headline = `Lost the ${engine} while trying to ${operation}.\n${indentLines(getErrorMessage(cause))}`;
    return new KubelingError(`${headline}\nCheck with \`docker info\` that it runs, and try again.`, { cause });
  }
}

const HOW_TO_START =
  process.platform === 'linux'
    ? 'Start one with `sudo systemctl start docker` or `systemctl --user start podman.socket`. `--runtime binary` needs none.'
    : 'Start one: open Docker Desktop, or run `podman machine start`.';

function readTls(directory: string) {
  const read = (name: string) => (existsSync(join(directory, name)) ? readFileSync(join(directory, name)) : undefined);
  return { ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') };
}
