// The runner's side of the protocol in support/replacement.ts.
import { once } from 'node:events';
import { request } from 'node:https';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { type Duplex, pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { ControlPlane } from '../../../cluster/control-plane.ts';
import { formatCommand } from '../../../cluster/record.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { getErrorMessage, KubelingError } from '../../../support/errors.ts';
import { LOOPBACK } from '../../../support/ports.ts';
import {
  type ProcessState,
  REPLACEMENT_PATH,
  type ReplacementTarget,
  type RunnerMessage,
  type SimulatorMessage,
  TUNNEL_PATH,
} from '../../../support/replacement.ts';
import { sleepUnlessAborted } from '../../../support/wait.ts';

const RECONNECT_INTERVAL_MS = 200;
const CLOSE_TIMEOUT_MS = 1000;

async function requestUpgrade(
  controlPlane: ControlPlane,
  path: string,
  query: Record<string, string>,
): Promise<Duplex> {
  const { server, ...tls } = await controlPlane.getConnection('simulator', { port: 'https', caName: 'ca' });
  const headers = { connection: 'upgrade', upgrade: 'kubeling' };
  const options = { ...tls, servername: 'simulator', agent: false, headers };
  const advice = `Start it with: ${formatCommand(controlPlane.name, 'start cluster')}`;
  return new Promise((resolve, reject) => {
    request(`${server}${path}?${new URLSearchParams(query)}`, options)
      .on('upgrade', (_response, socket, head) => {
        socket.setNoDelay().on('error', logIgnoredError('A connection to the simulator')).unshift(head);
        resolve(socket);
      })
      .on('response', (response) => {
        const createError = (body: string) =>
          new KubelingError(
            response.statusCode === 409 ? JSON.parse(body).message : `The simulator is outdated. ${advice}`,
          );
        text(response).then(createError).then(reject, reject);
      })
      .on('error', (cause) =>
        reject(new KubelingError(`The simulator does not respond: ${getErrorMessage(cause)}\n${advice}`, { cause })),
      )
      .end();
  });
}

/** Reports a process to the simulator. It reconnects when the simulator restarts. */
export class SimulatorChannel implements AsyncDisposable {
  readonly #controlPlane: ControlPlane;
  readonly #target: ReplacementTarget;
  readonly #controller = new AbortController();
  #socket: Duplex | undefined;
  #state: ProcessState | undefined;

  constructor(controlPlane: ControlPlane, target: ReplacementTarget) {
    this.#controlPlane = controlPlane;
    this.#target = target;
  }

  get state(): ProcessState | undefined {
    return this.#state;
  }

  async open(): Promise<void> {
    const socket = await requestUpgrade(this.#controlPlane, REPLACEMENT_PATH, this.#target);
    if (this.#controller.signal.aborted) return void socket.destroy();
    this.#socket = socket;
    if (this.#state) this.reportStart(this.#state);
    createInterface({ input: socket })
      .on('line', (line) => void this.#openTunnel(JSON.parse(line)))
      .on('error', logIgnoredError('Reading from the simulator'));
    socket.on('close', () => void this.#reconnect());
  }

  reportStart(state: ProcessState): void {
    this.#state = state;
    this.#send({ type: 'start', state });
  }

  reportChange(change: Partial<ProcessState>): void {
    if (!this.#state) return;
    const previous = JSON.stringify(this.#state);
    this.#state = { ...this.#state, ...change };
    if (JSON.stringify(this.#state) !== previous) this.#send({ type: 'update', state: this.#state });
  }

  reportOutput(text: string): void {
    this.#send({ type: 'output', text });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#controller.abort();
    const socket = this.#socket;
    if (!socket || socket.closed) return;
    await once(socket.end(), 'close', { signal: AbortSignal.timeout(CLOSE_TIMEOUT_MS) }).catch(
      logIgnoredError('Disconnecting from the simulator'),
    );
    socket.destroy();
  }

  #send(message: RunnerMessage): void {
    if (this.#socket?.writable) this.#socket.write(`${JSON.stringify(message)}\n`);
  }

  async #reconnect(): Promise<void> {
    while (this.#socket?.closed && (await sleepUnlessAborted(RECONNECT_INTERVAL_MS, this.#controller.signal)))
      await this.open().catch(logIgnoredError('Reconnecting to the simulator'));
  }

  async #openTunnel({ id, port }: SimulatorMessage): Promise<void> {
    const local = connect({ host: LOOPBACK, port, noDelay: true }).on('error', logIgnoredError(`Port ${port}`));
    try {
      await once(local, 'connect');
      const remote = await requestUpgrade(this.#controlPlane, TUNNEL_PATH, { id });
      pipeline(local, remote, local, (error) => error && logIgnoredError('Copying a tunnel')(error));
    } catch (error) {
      local.destroy();
      this.#send({ type: 'dial-failed', id, message: getErrorMessage(error) });
    }
  }
}
