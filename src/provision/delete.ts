import { existsSync, readdirSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { removeFromUserKubeconfig } from '../cluster/kubeconfigs.ts';
import { withClusterLock } from '../cluster/lock.ts';
import { createControlPlaneHandle } from '../cluster/open.ts';
import {
  type ClusterRecord,
  DamagedRecordError,
  formatCommand,
  getClusterDirectory,
  RECORD_FILE,
  readRecord,
} from '../cluster/record.ts';
import { logIgnoredError, traceStep } from '../support/debug.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { settlePromises } from '../support/wait.ts';

/**
 * Deletes all resources of a cluster, and returns whether it existed. It also cleans up after a killed create or
 * delete. With `id`, a later cluster of the same name is not deleted.
 */
export async function deleteCluster(name: string, id?: string): Promise<boolean> {
  const directory = getClusterDirectory(name);
  if (!existsSync(directory)) return false;
  return withClusterLock(directory, async () => {
    const record = await readOrRecoverRecord(directory, id);
    if (!record) rmSync(directory, { recursive: true, force: true });
    if (!record || (id && record.id !== id)) return false;
    await deleteClusterResources(await createControlPlaneHandle(record));
    return true;
  });
}

async function readOrRecoverRecord(directory: string, id?: string): Promise<ClusterRecord | undefined> {
  try {
    return readRecord(directory);
  } catch (error) {
    if (!(error instanceof DamagedRecordError)) throw error;
    const record = await (await import('./recover-record.ts')).recoverRecord(directory);
    if (id && record.id !== id) throw error;
    return record;
  }
}

/** Call it under the cluster's lock. */
export async function deleteClusterResources(controlPlane: ControlPlane): Promise<void> {
  const { name, directory } = controlPlane;
  try {
    // A full disk must not stop the one command that frees it.
    await Promise.try(() => controlPlane.updateRecord({ phase: 'deleting' })).catch(
      logIgnoredError('Recording the delete'),
    );
    await settlePromises([
      traceStep('Removing the components', () => controlPlane.runtime.remove()),
      removeFromUserKubeconfig(controlPlane),
    ]);
    // The record is deleted last, so that an interrupted delete can be repeated.
    const others = readdirSync(directory).filter((entry) => entry !== RECORD_FILE);
    await traceStep('Removing the files', () =>
      Promise.all(others.map((entry) => rm(join(directory, entry), { recursive: true, force: true, maxRetries: 3 }))),
    );
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  } catch (cause) {
    throw new KubelingError(
      `${getErrorMessage(cause)}\nThen finish deleting the cluster with: ${formatCommand(name, 'delete cluster')}`,
      { cause },
    );
  } finally {
    controlPlane.close();
  }
}
