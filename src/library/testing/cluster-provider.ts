import { issueLeaseCertificate, readLeaseGroup } from '../../cluster/lease-identity.ts';
import { loadSettings } from '../../config/load.ts';
import type { ClusterConfig } from '../../config/schema/cluster.ts';
import { acquireOpenLease, type Lease } from '../../pool/lease.ts';
import type { Checkpoint } from '../../reset/restore.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { Cluster } from '../cluster.ts';
import { Session } from '../session.ts';
import type { TestRunContext } from './test-run.ts';

export type SetupFunction = (cluster: Cluster) => unknown;

export type WorkerContext = TestRunContext & { workerId: string };

/** A cluster on which `setUp` has run. */
interface PreparedCluster {
  /** The session of `setUp`, which owns the operators that it started. */
  session: Session;
  checkpoint: Checkpoint;
  release(): Promise<void>;
}

/**
 * The clusters of one test file. Without `setUp` each test has its own lease, and the pool daemon resets the cluster while
 * the runner continues. With it, the file keeps its leases and restores their checkpoints itself.
 */
export class ClusterProvider {
  readonly #context: WorkerContext;
  readonly #config: ClusterConfig;
  readonly #setUp?: SetupFunction;
  readonly #idle: PreparedCluster[] = [];

  constructor(context: WorkerContext, config: ClusterConfig, setUp?: SetupFunction) {
    this.#context = context;
    this.#config = config;
    this.#setUp = setUp;
  }

  /** `onSetUpError` can still examine the cluster on which `setUp` failed. */
  async acquire(onSetUpError?: (error: Error, cluster: Cluster) => Promise<void>): Promise<Cluster> {
    if (!this.#setUp) {
      const { controlPlane, release } = await this.#acquireLease();
      return new Cluster(new Session(controlPlane), release);
    }
    const prepared = (await this.#restoreIdle()) ?? (await this.#prepare(this.#setUp, onSetUpError));
    return this.#createTestHandle(prepared);
  }

  async close(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map(({ release }) => release()));
  }

  async #acquireLease(): Promise<Lease> {
    const { config, root, run, workerId } = this.#context;
    const settings = await loadSettings({ ...config, ...this.#config }, 'the options', root);
    return acquireOpenLease(settings, { retention: {}, worker: { run, id: workerId } });
  }

  async #createTestHandle(prepared: PreparedCluster): Promise<Cluster> {
    const parent = prepared.session;
    // All that a test starts ends with the test, so it must not share the reset hooks of setUp's operators.
    const controlPlane = parent.operators.size
      ? await (await import('../../cluster/open.ts')).createControlPlaneHandle(parent.controlPlane.record)
      : parent.controlPlane;
    const release = () =>
      controlPlane.runResetHooks({ final: true }).finally(() => {
        if (controlPlane !== parent.controlPlane) controlPlane.close();
        this.#idle.push(prepared);
      });
    let released: Promise<void> | undefined;
    return new Cluster(new Session(controlPlane, { parent }), () => (released ??= release()));
  }

  async #prepare(
    setUp: SetupFunction,
    onError?: (error: Error, cluster: Cluster) => Promise<void>,
  ): Promise<PreparedCluster> {
    const { controlPlane, release } = await this.#acquireLease();
    const session = new Session(controlPlane, { keepsOperators: true });
    const cluster = new Cluster(session, release);
    try {
      await setUp(cluster);
      cluster.keepPodRules();
      const failure = await session.findFailure();
      if (failure) throw failure;
      for (const operator of session.operators) if (operator.exitCode !== undefined) session.operators.delete(operator);
      await controlPlane.runResetHooks({ final: !session.listOperators().some(({ keepOnReset }) => keepOnReset) });
      const checkpoint = await cluster.checkpoint();
      session.sharedLeaseGroup = readLeaseGroup(controlPlane);
      await issueLeaseCertificate(controlPlane);
      await (await import('../../reset/client-state.ts')).restoreKubeconfig(controlPlane, checkpoint.kubeconfigEdit);
      return { session, release, checkpoint };
    } catch (error) {
      if (error instanceof Error) await onError?.(error, cluster);
      await release();
      throw error;
    }
  }

  /** A cluster that cannot be restored is released to its pool daemon, which repairs or deletes it. */
  async #restoreIdle(): Promise<PreparedCluster | undefined> {
    const prepared = this.#idle.pop();
    if (!prepared) return undefined;
    const { session, checkpoint } = prepared;
    try {
      const [{ restoreWithOperatorsStopped }, { restoreCheckpoint }] = await Promise.all([
        import('../reset.ts'),
        import('../../reset/restore.ts'),
      ]);
      await issueLeaseCertificate(session.controlPlane);
      await restoreWithOperatorsStopped(session, () => restoreCheckpoint(session.controlPlane, checkpoint));
      return prepared;
    } catch (error) {
      logIgnoredError('Restoring the checkpoint of setUp')(error);
      await prepared.release();
      return undefined;
    }
  }
}
