import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import type { ProcessState, ReplacementTarget, SimulatorMessage } from '../../support/replacement.ts';
import { RefusalError } from '../gateway/route.ts';
import { dialAddress } from '../gateway/sockets.ts';
import type { Pod } from '../objects.ts';

const MAX_LOG_CHARACTERS = 4_000_000;
/** Readiness skips `initialDelaySeconds`, during which a program often opens its other ports. */
const LISTEN_GRACE_MS = 5000;
const DIAL_INTERVAL_MS = 20;

export interface LogLine {
  time: string;
  text: string;
}

/** A local process that replaces one container of a Deployment, for as long as its runner is connected. */
export class Replacement {
  readonly target: ReplacementTarget;
  /** `end` follows the last line of a run. */
  readonly logEvents = new EventEmitter<{ line: [LogLine]; end: [] }>().setMaxListeners(0);
  state: ProcessState | undefined;
  logLines: LogLine[] = [];
  readonly #channel: Duplex;
  readonly #sharesLoopback: boolean;
  readonly #pendingDials = new Map<string, PromiseWithResolvers<Duplex>>();
  #startTime = 0;
  #partialLine = '';
  #logLength = 0;

  constructor(target: ReplacementTarget, channel: Duplex, sharesLoopback: boolean) {
    this.target = target;
    this.#channel = channel;
    this.#sharesLoopback = sharesLoopback;
  }

  /** Returns undefined for a pod whose template the process does not run. */
  getState({ metadata }: Pod): ProcessState | undefined {
    return metadata.labels?.['pod-template-hash'] === this.state?.templateHash ? this.state : undefined;
  }

  beginRun(): void {
    this.endLog();
    this.logLines = [];
    this.#logLength = 0;
    this.#startTime = Date.now();
  }

  appendOutput(output: string): void {
    const texts = (this.#partialLine + output).split('\n');
    const last = texts.at(-1) as string;
    this.#partialLine = last.length > MAX_LOG_CHARACTERS ? '' : (texts.pop() as string);
    const time = new Date().toISOString();
    for (const text of texts) {
      this.logLines.push({ time, text });
      this.#logLength += text.length + time.length;
      this.logEvents.emit('line', { time, text });
    }
    if (this.#logLength <= MAX_LOG_CHARACTERS) return;
    const keptIndex = this.logLines.findIndex(({ time, text }) => {
      this.#logLength -= text.length + time.length;
      return this.#logLength <= MAX_LOG_CHARACTERS / 2;
    });
    this.logLines = this.logLines.slice(keptIndex + 1);
  }

  endLog(): void {
    if (this.#partialLine) this.appendOutput('\n');
    this.logEvents.emit('end');
  }

  /** Connects to a port of the process. */
  async dial(pod: Pod, port: number): Promise<Duplex> {
    const title = `the local process that replaces deployment/${this.target.deployment}`;
    for (;;) {
      const state = this.getState(pod);
      if (!state || state.exitCode !== undefined) throw new RefusalError(`${title} is not running`);
      if (state.foreignPorts.includes(port))
        throw new RefusalError(`port ${port} belongs to another program on this machine, not to ${title}`);
      try {
        return await (this.#sharesLoopback ? dialAddress({ host: LOOPBACK, port }) : this.#dialThroughRunner(port));
      } catch (cause) {
        if (Date.now() > this.#startTime + LISTEN_GRACE_MS)
          throw new RefusalError(`${title} does not listen on port ${port}: ${getErrorMessage(cause)}`, { cause });
      }
      await sleep(DIAL_INTERVAL_MS);
    }
  }

  /** Returns whether the dial `id` was pending. */
  settleDial(id: string, result: Duplex | Error): boolean {
    const pending = this.#pendingDials.get(id);
    if (result instanceof Error) pending?.reject(result);
    else pending?.resolve(result);
    return this.#pendingDials.delete(id);
  }

  close(): void {
    this.state = undefined;
    this.endLog();
    for (const id of this.#pendingDials.keys()) this.settleDial(id, new RefusalError('its runner disconnected'));
  }

  /** A container cannot reach the loopback interface of the runner's machine, so the runner connects to both ends. */
  #dialThroughRunner(port: number): Promise<Duplex> {
    const message: SimulatorMessage = { type: 'dial', id: randomUUID(), port };
    const pending = Promise.withResolvers<Duplex>();
    this.#pendingDials.set(message.id, pending);
    this.#channel.write(`${JSON.stringify(message)}\n`);
    return pending.promise;
  }
}
