import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../library/cluster.ts';
import { getArtifactDirectory } from '../library/diagnosis/artifact-directory.ts';
import { finishTest } from '../library/testing/finish-test.ts';
import { getErrorMessage, KubelingError, sanitizeMessage, UsageError } from '../support/errors.ts';
import { createAbortController } from '../support/wait.ts';

const POLL_INTERVAL_MS = 10;

/** Values that a client refers to by number. */
export class HandleTable<T> extends Map<number, T> {
  readonly #description: string;
  #lastHandle = 0;

  constructor(description: string) {
    super();
    this.#description = description;
  }

  add(value: T): number {
    this.set(++this.#lastHandle, value);
    return this.#lastHandle;
  }

  require(handle: number): T {
    const value = this.get(handle);
    if (value !== undefined) return value;
    throw new UsageError(
      `There is no ${this.#description} ${handle}. Its test may have ended, or it is of another lease.`,
    );
  }
}

export interface DiagnosisOptions {
  /** The name of the test, and of its directory under `artifacts`. */
  test?: string;
  artifacts?: string;
}

export interface ReleaseOptions extends DiagnosisOptions {
  /** The test has failed already. */
  failed?: boolean;
  /** False if the client has the diagnosis already. */
  diagnose?: boolean;
}

export interface ReleaseResult {
  /** The reason why the test must fail. */
  failure?: string;
  diagnosis?: string;
}

type Returned<Method extends 'spawn' | 'checkpoint' | 'simulate'> = Awaited<ReturnType<Cluster[Method]>>;

/** A leased cluster, with the requests that use it and the values that they returned. */
export class TestLease {
  readonly cluster: Cluster;
  readonly operators = new HandleTable<Returned<'spawn'>>('operator');
  readonly checkpoints = new HandleTable<Returned<'checkpoint'>>('checkpoint');
  readonly podRules = new HandleTable<Returned<'simulate'>>('pod rule');
  readonly #released = createAbortController();
  #pendingCount = 0;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  /** Aborts when the release begins. */
  get signal(): AbortSignal {
    return this.#released.signal;
  }

  async runRequest<T>(request: () => T): Promise<Awaited<T>> {
    this.#pendingCount++;
    try {
      return await request();
    } finally {
      this.#pendingCount--;
    }
  }

  async diagnose({ test = 'test', artifacts }: DiagnosisOptions, precedingText?: string): Promise<string> {
    const { diagnoseCluster } = await import('../library/diagnosis/diagnosis.ts');
    const directory = artifacts ? getArtifactDirectory(artifacts, test, `${test}/${this.cluster.name}`) : undefined;
    return diagnoseCluster(this.cluster.session, directory, precedingText);
  }

  async release({ failed, diagnose = true, ...options }: ReleaseOptions): Promise<ReleaseResult> {
    await this.#cancelRequests();
    const result: ReleaseResult = {};
    await finishTest(this.cluster, failed ? { message: '' } : undefined, async ({ message }) => {
      if (diagnose) result.diagnosis = await this.diagnose(options, message);
    }).catch((error) => {
      result.failure = sanitizeMessage(getErrorMessage(error));
    });
    return result;
  }

  /** A request of a test that timed out is still pending, and must not write to the cluster after its release. */
  async #cancelRequests(): Promise<void> {
    this.#released.abort(new KubelingError(`The lease of the cluster ${this.cluster.name} was released.`));
    while (this.#pendingCount > 0) {
      // An operator without a handle belongs to a spawn that still waits for `ready`.
      const starting = this.cluster.session.operators.difference(new Set(this.operators.values()));
      await Promise.all([...starting.values().map((operator) => operator.stop()), sleep(POLL_INTERVAL_MS)]);
    }
  }
}
