import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { getClusterDirectory } from '../cluster/record.ts';
import type { LaunchOptions } from '../cluster/supervisor/launch.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { type HelperProcess, startHelperProcess } from '../process/helper-process.ts';
import { getOwnIdentity, getProcessIdentity } from '../process/identity.ts';
import { createControlPlane } from '../provision/create.ts';
import { deleteCluster } from '../provision/delete.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { preparePoolLog } from './daemon/log.ts';
import { type DaemonArguments, JsonLinesChannel, type TestRun } from './daemon/protocol.ts';
import { removeDaemonRecord, writeDaemonRecord } from './daemon/records.ts';

export interface EphemeralOptions {
  /** Cancels the create, which then rolls back. */
  signal?: AbortSignal;
  onProgress?: OperationOptions['onProgress'];
  /** If the create fails, keep the cluster and its logs until it is deleted by name. */
  retain?: boolean;
  /** @internal */
  finalStage?: LaunchOptions['finalStage'];
}

export interface EphemeralCluster {
  controlPlane: ControlPlane;
  /** The channel to its pool daemon, which waits for a `CreatedMessage`. */
  channel: JsonLinesChannel;
  /** Deletes the cluster now, and stops its pool daemon. */
  remove(): Promise<void>;
}

/** Creates a cluster under a new name, with a pool daemon that watches this process from before anything is written. */
export async function createEphemeralCluster(
  settings: Settings,
  options: EphemeralOptions,
  run?: TestRun,
): Promise<EphemeralCluster> {
  const { signal, onProgress, retain, finalStage } = options;
  const name = `tmp-${randomBytes(5).toString('hex')}`;
  const holder = getOwnIdentity();
  const daemonArguments: DaemonArguments = { name, directory: getClusterDirectory(name), holder, run };
  const daemon = startHelperProcess('pool-daemon.js', [JSON.stringify(daemonArguments)], preparePoolLog());
  if (!daemon.pid) {
    const [cause] = await once(daemon, 'error');
    throw new KubelingError(`Cannot start the pool daemon: ${getErrorMessage(cause)}`, {
      cause,
    });
  }
  const channel = new JsonLinesChannel(daemon.stdout, daemon.stdin);
  const remove = async () => {
    // If this fails, closing the channel makes the pool daemon retry.
    await deleteCluster(name).then(
      () => stopDaemon(daemon, name),
      (error) => {
        channel.close();
        throw error;
      },
    );
  };
  try {
    writeDaemonRecord({ name, daemon: getProcessIdentity(daemon.pid) ?? holder, holder, run: run?.id });
  } catch (error) {
    channel.close();
    throw error;
  }
  try {
    const controlPlane = await createControlPlane(
      { ...settings, name },
      { ephemeral: true, signal, onProgress, retain, finalStage },
    );
    return { controlPlane, channel, remove };
  } catch (error) {
    await (retain ? stopDaemon(daemon, name) : remove().catch(logIgnoredError(`deleting cluster ${name}`)));
    throw error;
  }
}

async function stopDaemon(daemon: HelperProcess, name: string): Promise<void> {
  daemon.ref();
  if (daemon.kill('SIGKILL')) await once(daemon, 'exit');
  removeDaemonRecord(name);
}
