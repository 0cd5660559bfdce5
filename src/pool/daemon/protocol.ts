// The JSON Lines protocol between lease holders and pool daemons. The first holder uses the daemon's stdin and stdout.
// Later holders connect to a loopback port, which unlike a socket file has no path length limit and is portable.

import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type { ProcessIdentity } from '../../process/identity.ts';
import { logIgnoredError } from '../../support/debug.ts';

/** A test run. Its clusters are deleted when its main process exits, even if they are leased. */
export interface TestRun {
  id: string;
  main: ProcessIdentity;
}

/** The pool daemon's one argument. */
export interface DaemonArguments {
  name: string;
  directory: string;
  holder: ProcessIdentity;
  run?: TestRun;
}

/** What a cluster must match to serve a lease. */
export interface PoolKey {
  /** The digest of the requested settings. Clusters with different keys coexist. */
  key: string;
  /** The digest of the files that the settings name. A cluster with the same key and another fingerprint is stale. */
  fingerprint: string;
}

/** Sent by the first holder when create has succeeded. A cluster with no `reuse` serves no other lease. */
export interface CreatedMessage {
  reuse?: PoolKey & { token: string; settings: string };
}

export interface LeaseRequest {
  token: string;
  fingerprint: string;
  holder: ProcessIdentity;
  /** Whether to wait for a reset that is in progress. */
  wait: boolean;
}

export interface LeaseGrant {
  kubeconfigPath: string;
}

/** Asks whether the cluster has failed since a time, in milliseconds since 1970. */
export interface CheckRequest {
  checkSince: number;
}

export interface CheckResult {
  failure?: string;
}

/** Releases a lease. The cluster is kept until this policy and those of earlier leases have all expired. */
export interface RetentionPolicy {
  keepMs?: number;
  keepWhile?: ProcessIdentity;
}

export class JsonLinesChannel {
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #lines: AsyncIterator<string>;

  constructor(input: Readable, output: Writable) {
    const lines = createInterface({ input });
    this.#input = input;
    this.#output = output;
    this.#lines = lines[Symbol.asyncIterator]();
    // The peer may exit at any moment, which `receive` reports.
    for (const source of [input, output, lines]) source.on('error', logIgnoredError('pool channel'));
    input.on('close', () => lines.close());
  }

  get isOpen(): boolean {
    return this.#input.readable;
  }

  send<T>(message: T): void {
    this.#output.write(`${JSON.stringify(message)}\n`);
  }

  /** Returns the next message, or undefined if the peer has disconnected or sent invalid JSON. */
  async receive<T>(): Promise<T | undefined> {
    try {
      const line = await this.#lines.next();
      return line.done ? undefined : JSON.parse(line.value);
    } catch (error) {
      // The parser's message quotes the line, which may contain a token.
      return logIgnoredError('pool channel')(error instanceof SyntaxError ? 'invalid JSON' : error);
    }
  }

  /** Sends a message and returns the response. Closes the channel after `timeoutMs`, or when `signal` aborts. */
  async sendRequest<Request, Response>(
    message: Request,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Response | undefined> {
    const closeChannel = () => this.close();
    // The timer also keeps the process alive, which a holder's channel does not.
    const timer = setTimeout(closeChannel, timeoutMs);
    signal?.addEventListener('abort', closeChannel);
    this.send(message);
    const response = await this.receive<Response>();
    clearTimeout(timer);
    signal?.removeEventListener('abort', closeChannel);
    return response;
  }

  close(): void {
    this.#input.destroy();
    this.#output.destroy();
  }
}
