import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { getOwnIdentity, isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { logIgnoredError, traceStep } from '../../support/debug.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { startLeaseServer } from './lease-server.ts';
import { writePoolLog } from './log.ts';
import type {
  CheckRequest,
  CheckResult,
  CreatedMessage,
  DaemonArguments,
  JsonLinesChannel,
  LeaseGrant,
  LeaseRequest,
  RetentionPolicy,
} from './protocol.ts';
import { type LeaseEndpoint, removeDaemonRecord, writeDaemonRecord } from './records.ts';
import { loadRemover } from './remover.ts';
import type { ClusterResetter } from './resetter.ts';

const POLL_INTERVAL_MS = 200;

/** Leases one cluster to one holder at a time, resets it between leases, and deletes it when its retention ends. */
export class PoolDaemon {
  readonly #arguments: DaemonArguments;
  readonly #remove = loadRemover();
  readonly #shutdown = new AbortController();
  #creating = true;
  #created?: CreatedMessage;
  #endpoint?: LeaseEndpoint;
  #resetter?: ClusterResetter;
  /** A client holds the lease, or waits for the reset to end. */
  #isLeased = true;
  #resetting?: Promise<void>;
  #recordedHolder?: ProcessIdentity;
  #keepUntil = 0;
  #keepWhile: ProcessIdentity[] = [];

  constructor(daemonArguments: DaemonArguments) {
    this.#arguments = daemonArguments;
    setInterval(() => this.#isRetained() || this.shutDown(), POLL_INTERVAL_MS);
  }

  async serveCreator(channel: JsonLinesChannel): Promise<void> {
    this.#created = await channel.receive<CreatedMessage>();
    this.#creating = false;
    if (!this.#created) return this.shutDown();
    const { reuse } = this.#created;
    if (reuse) {
      const port = await startLeaseServer(reuse.token, (client, request) => this.#handleLeaseRequest(client, request));
      this.#endpoint = { key: reuse.key, token: reuse.token, port };
      this.#writeRecord(this.#arguments.holder);
    }
    await this.#serve(channel);
  }

  async shutDown(): Promise<void> {
    if (this.#shutdown.signal.aborted) return;
    this.#shutdown.abort();
    const { name, directory } = this.#arguments;
    try {
      // A reset holds the cluster's lock.
      await this.#resetting;
      const isDeleted = !existsSync(directory) || (await this.#remove(name));
      // The record stays for deleteOrphanedClusters if the cluster still exists, or may still be created.
      if (isDeleted && !this.#creating) removeDaemonRecord(name);
    } finally {
      process.exit();
    }
  }

  async #handleLeaseRequest(channel: JsonLinesChannel, request: LeaseRequest): Promise<void> {
    if (this.#isLeased) return channel.close();
    if (request.fingerprint !== this.#created?.reuse?.fingerprint) {
      channel.close();
      return this.shutDown();
    }
    if (this.#resetting && !request.wait) return channel.close();
    this.#isLeased = true;
    const isJustReset = !!this.#resetting;
    await this.#resetting;
    const resetter = this.#resetter;
    if (
      !resetter ||
      this.#shutdown.signal.aborted ||
      !(await this.#runCheck('verification', () => resetter.verify({ isJustReset }, this.#shutdown.signal)))
    ) {
      channel.close();
      return this.shutDown();
    }
    if (!channel.isOpen) {
      this.#isLeased = false;
      return this.#writeRecord(undefined);
    }
    if (!isDeepStrictEqual(request.holder, this.#recordedHolder)) this.#writeRecord(request.holder);
    channel.send<LeaseGrant>({ kubeconfigPath: resetter.kubeconfigPath });
    await resetter.prepareReset().catch(logIgnoredError('preparing the next reset'));
    await this.#serve(channel);
  }

  async #serve(channel: JsonLinesChannel): Promise<void> {
    const retention = await this.#receiveRelease(channel);
    if (!retention) return this.shutDown();
    this.#keepUntil = Math.max(this.#keepUntil, Date.now() + (retention.keepMs ?? 0));
    const others = this.#keepWhile.filter((other) => other.pid !== retention.keepWhile?.pid && isProcessAlive(other));
    this.#keepWhile = retention.keepWhile ? [...others, retention.keepWhile] : others;
    this.#isLeased = false;
    channel.send(true);
    if (!this.#isRetained() || this.#shutdown.signal.aborted) return this.shutDown();
    this.#resetting = this.#runCheck('background reset', () => this.#reset()).then((isClean) => {
      this.#resetting = undefined;
      if (!isClean) void this.shutDown();
      // Only now, because in a suite the same holder has already requested the next lease.
      else if (!this.#isLeased) this.#writeRecord(undefined);
    });
  }

  /** Answers the holder's checks until it releases the lease. Returns undefined if it disconnects instead. */
  async #receiveRelease(channel: JsonLinesChannel): Promise<RetentionPolicy | undefined> {
    for (;;) {
      const message = await channel.receive<RetentionPolicy | CheckRequest>();
      if (!message || !('checkSince' in message)) return message;
      channel.send<CheckResult>({ failure: await (await this.#getResetter()).describeFailure(message.checkSince) });
    }
  }

  async #getResetter(): Promise<ClusterResetter> {
    this.#resetter ??= await (await import('./resetter.ts')).openClusterResetter(this.#arguments.name);
    return this.#resetter;
  }

  async #reset(): Promise<void> {
    const resetter = await this.#getResetter();
    await resetter.reset(this.#shutdown.signal);
    if (resetter.getSettings() !== this.#created?.reuse?.settings)
      throw new Error('The holder reconfigured the cluster, so its settings no longer match its pool key.');
  }

  /** Returns whether `check` succeeded, and logs the cause if it did not. */
  async #runCheck(description: string, check: () => Promise<void>): Promise<boolean> {
    try {
      await traceStep(description, check);
      return true;
    } catch (error) {
      if (!this.#shutdown.signal.aborted)
        writePoolLog(this.#arguments.name, `${description} failed, deleting the cluster: ${getErrorMessage(error)}`);
      return false;
    }
  }

  #isRetained(): boolean {
    const { directory, run } = this.#arguments;
    if (this.#created && !existsSync(directory)) return false;
    if (run) return isProcessAlive(run.main);
    return this.#isLeased || Date.now() < this.#keepUntil || this.#keepWhile.some(isProcessAlive);
  }

  #writeRecord(holder: ProcessIdentity | undefined): void {
    const { name, directory, run } = this.#arguments;
    if (!existsSync(directory)) return;
    this.#recordedHolder = holder;
    writeDaemonRecord({
      name,
      daemon: getOwnIdentity(),
      holder,
      run: run?.id,
      endpoint: this.#endpoint,
    });
  }
}
