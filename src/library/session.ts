import { existsSync } from 'node:fs';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { logIgnoredError } from '../support/debug.ts';
import { createAbortController, sleepUnlessAborted } from '../support/wait.ts';
import type { Operator } from './operators/operator.ts';
import type { WebhookHost } from './webhooks/webhook-host.ts';

const CRASH_POLL_INTERVAL_MS = 250;

export interface SessionOptions {
  /** False for a handle on a cluster that outlives it. Default: true. */
  ownsCluster?: boolean;
  /** The default of `keepOnReset` for operators that must not exit. */
  keepsOperators?: boolean;
  /** A longer session on the same cluster, whose operators serve this one too. */
  parent?: Session;
}

/** What this process runs for one handle on a cluster, and the failures that a test must not miss. */
export class Session {
  readonly controlPlane: ControlPlane;
  readonly options: SessionOptions;
  /** The programs that were spawned since the last reset, running or not, and those that outlast resets. */
  readonly operators = new Set<Operator>();
  /** The objects that `remove` deleted since the last reset. */
  readonly removedObjects = new Set<string>();
  /** How many connected webhooks use each fixed port, and the lock that they share. */
  readonly webhookPortLocks = new Map<number, { holderCount: number; lock: Promise<Disposable> }>();
  /** Of a parent: the group of its kubeconfig, whose clients may write during the shorter sessions. */
  sharedLeaseGroup?: string;
  webhookHost?: Promise<WebhookHost>;
  /** When the session started or the cluster was last reset, in milliseconds since 1970. */
  startTime = Date.now();
  #hasEnded = false;
  readonly #pendingWaits = new Set<AbortController>();
  /** Ends the poll for failures, which all pending waits share. */
  #pollController?: AbortController;

  constructor(controlPlane: ControlPlane, options: SessionOptions = {}) {
    this.controlPlane = controlPlane;
    this.options = { ownsCluster: true, ...options };
  }

  listOperators(): Operator[] {
    return [...(this.options.parent?.operators ?? []), ...this.operators];
  }

  /** Returns the error of an operator or a component that has exited unexpectedly, if there is one. */
  async findFailure({ components = true } = {}): Promise<Error | undefined> {
    for (const operator of this.listOperators()) {
      const failure = await operator.findFailure();
      if (failure) return failure;
    }
    return components ? (await import('../cluster/crashes.ts')).detectComponentCrash(this.controlPlane) : undefined;
  }

  /** Like `findFailure`, at the end of the session. It checks only once, and a check that fails is a failure. */
  async findFinalFailure(): Promise<Error | undefined> {
    if (this.#hasEnded) return undefined;
    this.#hasEnded = true;
    // A cluster that was deleted on request has no components to check.
    const components = this.options.ownsCluster && existsSync(this.controlPlane.directory);
    try {
      return (await this.findFailure({ components })) ?? (components ? await this.findStaleClient() : undefined);
    } catch (error) {
      return error as Error;
    }
  }

  /** Returns an error if a client from an earlier lease has written since the last reset. */
  async findStaleClient(): Promise<Error | undefined> {
    const { detectStaleClient } = await import('../cluster/stale-clients.ts');
    return detectStaleClient(this.controlPlane, this.options.parent?.sharedLeaseGroup);
  }

  /** Runs `wait` with a signal that also aborts when an operator or a component exits unexpectedly. */
  async guardWait<T>(signal: AbortSignal | undefined, wait: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const earlierFailure = await this.findFailure({ components: false });
    if (earlierFailure) throw earlierFailure;
    const controller = createAbortController();
    const combined = signal ? AbortSignal.any([signal, controller.signal]) : controller.signal;
    this.#pendingWaits.add(controller);
    if (this.#pendingWaits.size === 1) void this.#pollForFailures();
    try {
      return await wait(combined);
    } catch (error) {
      throw controller.signal.aborted ? controller.signal.reason : error;
    } finally {
      controller.abort();
      this.#pendingWaits.delete(controller);
      if (this.#pendingWaits.size === 0) this.#pollController?.abort();
    }
  }

  async #pollForFailures(): Promise<void> {
    this.#pollController = createAbortController();
    const { signal } = this.#pollController;
    // A wait that succeeds within the first interval costs no request to the runtime.
    while (await sleepUnlessAborted(CRASH_POLL_INTERVAL_MS, signal)) {
      // A wait that starts during the check may follow the repair of what it finds.
      const waits = [...this.#pendingWaits];
      const failure = await this.findFailure().catch(logIgnoredError('Checking for exits'));
      if (failure) for (const controller of waits) controller.abort(failure);
    }
  }
}
