import { isProcessAlive } from '../process/identity.ts';
import { logIgnoredError } from '../support/debug.ts';
import { type DaemonRecord, listDaemonRecords, removeDaemonRecord, writeDaemonRecord } from './daemon/records.ts';

/** An engine or a host cluster that is down must not slow every command. */
const RETRY_AFTER_MS = 10 * 60_000;

/** Deletes the ephemeral clusters whose pool daemon and holder have both died, as after a reboot. */
export function deleteOrphanedClusters(): Promise<void> {
  return deleteClustersWhere(({ daemon, holder, sweepFailedAt = 0 }) => {
    const hasLiveOwner = isProcessAlive(daemon) || (holder && isProcessAlive(holder));
    return !hasLiveOwner && Date.now() > sweepFailedAt + RETRY_AFTER_MS;
  });
}

/** Deletes the clusters of a test run that has ended. Their pool daemons notice, and exit. */
export const deleteTestRunClusters = (id: string): Promise<void> => deleteClustersWhere(({ run }) => run === id);

async function deleteClustersWhere(predicate: (record: DaemonRecord) => boolean): Promise<void> {
  const records = listDaemonRecords().filter(predicate);
  if (records.length === 0) return;
  const { deleteCluster } = await import('../provision/delete.ts');
  const deleteRecorded = async (record: DaemonRecord): Promise<void> => {
    try {
      await deleteCluster(record.name);
      removeDaemonRecord(record.name);
    } catch (error) {
      logIgnoredError(`deleting cluster ${record.name}`)(error);
      writeDaemonRecord({ ...record, sweepFailedAt: Date.now() });
    }
  };
  // A failure must not fail the caller's command. The cluster stays listed, and deleting it by name shows the error.
  await Promise.all(
    records.map((record) => deleteRecorded(record).catch(logIgnoredError('writing a pool daemon record'))),
  );
}
