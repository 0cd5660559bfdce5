// This module is on the path of a warm lease, so it imports the code to create, open and delete on demand.
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { ControlPlane } from '../cluster/control-plane.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { durationSchema } from '../config/schema/common.ts';
import { parseOrThrow } from '../config/validation.ts';
import { getProcessIdentity } from '../process/identity.ts';
import type {
  CheckRequest,
  CheckResult,
  CreatedMessage,
  JsonLinesChannel,
  RetentionPolicy,
  TestRun,
} from './daemon/protocol.ts';
import { removeDaemonRecord } from './daemon/records.ts';
import type { EphemeralOptions } from './ephemeral.ts';
import { requestIdleLease } from './idle-lease.ts';
import { computePoolKey } from './pool-key.ts';

export type { EphemeralOptions };

export interface LeaseOptions extends EphemeralOptions {
  /** How long the cluster waits for another lease after this one is released, such as `10m`. */
  keepWarm?: string | number;
  /**
   * The pid of a process during whose lifetime the cluster is kept. With neither option, that is the runner under `node --test`,
   * and otherwise this process.
   */
  keepWhile?: number;
}

export interface Lease {
  controlPlane: ControlPlane;
  /** Ends this holder's use of the cluster. Later calls do nothing more. */
  release(): Promise<void>;
}

/** A lease whose cluster is opened only if the holder needs more than its kubeconfig. */
export interface LazyLease {
  name: string;
  kubeconfigPath: string;
  open(): Promise<ControlPlane>;
  /** Describes a crash or a stale client since `startTime`, if there was one. */
  describeFailure(startTime: number): Promise<string | undefined>;
  release(): Promise<void>;
}

export interface AcquireOptions extends EphemeralOptions {
  retention: RetentionPolicy;
  /** Restricts the pool to the leases of one worker of one test run. */
  worker?: { run: TestRun; id: string };
}

const DAEMON_TIMEOUT_MS = 30_000;

const retentionSchema = z.object({ keepWarm: durationSchema.optional(), keepWhile: z.int().min(1).optional() });

/** A new cluster that is deleted on release, or when this process ends. */
export async function createEphemeralLease(settings: Settings, options: EphemeralOptions = {}): Promise<Lease> {
  const { open, release } = await acquireNewCluster(settings, { ...options, retention: {} });
  return { controlPlane: await open(), release };
}

/** A clean cluster, warm if there is one, that is reset and kept for the next lease on release. */
export async function acquireLease(settings: Settings, options: LeaseOptions = {}): Promise<Lease> {
  const { keepWarm, keepWhile = keepWarm === undefined ? getRunnerPid() : undefined } = parseOrThrow(
    retentionSchema,
    options,
    'the lease options',
  );
  const retention = {
    keepMs: keepWarm,
    keepWhile: keepWhile === undefined ? undefined : getProcessIdentity(keepWhile),
  };
  return acquireOpenLease(settings, { ...options, retention });
}

export async function acquireOpenLease(settings: Settings, options: AcquireOptions): Promise<Lease> {
  const { open, release } =
    (await acquireIdleCluster(settings, options)) ?? (await acquireNewCluster(settings, options));
  try {
    return { controlPlane: await open(), release };
  } catch (error) {
    await release();
    throw error;
  }
}

export async function acquireIdleCluster(
  settings: Settings,
  { retention, worker, signal }: AcquireOptions,
): Promise<LazyLease | undefined> {
  const grant = await requestIdleLease(await computePoolKey(settings, getPoolName(worker)), {
    timeoutMs: settings.timeout,
    signal,
  });
  if (!grant) return undefined;
  const { name, kubeconfigPath, channel } = grant;
  let controlPlane: ControlPlane | undefined;
  const open = async () => (controlPlane ??= await (await import('../cluster/open.ts')).openControlPlane(name));
  const remove = async () => {
    await (await import('../provision/delete.ts')).deleteCluster(name);
    removeDaemonRecord(name);
  };
  const releaseCluster = () => releaseLease(channel, retention, remove);
  // The pool daemon has that code loaded already.
  const describeFailure = async (startTime: number) => {
    const result = await channel.sendRequest<CheckRequest, CheckResult>({ checkSince: startTime }, DAEMON_TIMEOUT_MS);
    return result ? result.failure : describeFailureLocally(await open(), startTime);
  };
  const release = createReleaseFunction(() => controlPlane, releaseCluster);
  return { name, kubeconfigPath, open, describeFailure, release };
}

export async function acquireNewCluster(settings: Settings, options: AcquireOptions): Promise<LazyLease> {
  const { retention, worker } = options;
  const getPoolKey = () => computePoolKey(settings, getPoolName(worker));
  const poolKey = retention.keepMs || retention.keepWhile || worker ? await getPoolKey() : undefined;
  const { createEphemeralCluster } = await import('./ephemeral.ts');
  const { controlPlane, channel, remove } = await createEphemeralCluster(settings, options, worker?.run);
  // If a file changed during the create, the content that the cluster received is unknown.
  const isReusable = poolKey && poolKey.fingerprint === (await getPoolKey()).fingerprint;
  if (isReusable) await (await import('../cluster/kubeconfigs.ts')).renewLeaseKubeconfig(controlPlane);
  channel.send<CreatedMessage>(
    isReusable ? { reuse: { ...poolKey, token: randomUUID(), settings: JSON.stringify(controlPlane.settings) } } : {},
  );
  const release = createReleaseFunction(
    () => controlPlane,
    isReusable ? () => releaseLease(channel, retention, remove) : remove,
  );
  return {
    name: controlPlane.name,
    kubeconfigPath: controlPlane.kubeconfigPath,
    open: async () => controlPlane,
    describeFailure: (startTime) => describeFailureLocally(controlPlane, startTime),
    release,
  };
}

const describeFailureLocally = async (controlPlane: ControlPlane, startTime: number) =>
  (await import('../cluster/lease-failure.ts')).describeLeaseFailure(controlPlane, startTime);

const getPoolName = (worker: AcquireOptions['worker']) => worker && `${worker.run.id}/${worker.id}`;

/** `node --test` runs each file in a child process. */
const getRunnerPid = () => (process.env.NODE_TEST_CONTEXT ? process.ppid : process.pid);

/** If the pool daemon does not acknowledge the release, the holder deletes the cluster. */
async function releaseLease(
  channel: JsonLinesChannel,
  retention: RetentionPolicy,
  remove: () => Promise<void>,
): Promise<void> {
  const acknowledged = await channel.sendRequest<RetentionPolicy, boolean>(retention, DAEMON_TIMEOUT_MS);
  channel.close();
  if (!acknowledged) await remove();
}

function createReleaseFunction(
  getOpenControlPlane: () => ControlPlane | undefined,
  releaseCluster: () => Promise<void>,
): () => Promise<void> {
  let released: Promise<void> | undefined;
  const release = async () => {
    try {
      await getOpenControlPlane()?.runResetHooks({ final: true });
    } finally {
      getOpenControlPlane()?.close();
      await releaseCluster();
    }
  };
  return () => (released ??= release());
}
