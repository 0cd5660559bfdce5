// The status of a cluster's last reset or restore, for later commands in any process.
import { join } from 'node:path';
import * as z from 'zod/mini';
import { isProcessAlive, type ProcessIdentity } from '../process/identity.ts';
import { processIdentitySchema } from '../process/identity-file.ts';
import { logIgnoredError } from '../support/debug.ts';
import { DamagedFileError, readStoredFile, type StoredFormat, writeStoredFile } from '../support/stored-file.ts';

export interface ResetStatus {
  /** The last etcd revision at which no component had cached data from another state. */
  verifiedRevision?: number;
  /** etcd's revision when the last reset finished, or the pool last verified it. A new baseline changes `verifiedRevision`, but not this. */
  resetRevision?: number;
  /** When the last reset last compared etcd with the saved state, in milliseconds since 1970. */
  verifiedTime?: number;
  /** The last reset failed, was killed or is in progress. */
  isIncomplete?: boolean;
  /** The revision up to which a reset has compacted etcd's history. */
  compactedRevision?: number;
  /** The process that is writing a saved state. */
  writer?: ProcessIdentity;
  /** The `stageTimestamp` of the last audit event before the reset returned. */
  lastAuditTimestamp?: string;
}

const FORMAT: StoredFormat<ResetStatus> = {
  schema: z.object({
    verifiedRevision: z.optional(z.int()),
    resetRevision: z.optional(z.int()),
    verifiedTime: z.optional(z.number()),
    isIncomplete: z.optional(z.boolean()),
    compactedRevision: z.optional(z.int()),
    writer: z.optional(processIdentitySchema),
    lastAuditTimestamp: z.optional(z.string()),
  }),
  migrations: [],
};

const getStatusPath = (clusterDirectory: string): string => join(clusterDirectory, 'reset.json');

export function readResetStatus(clusterDirectory: string): ResetStatus {
  try {
    return readStoredFile(getStatusPath(clusterDirectory), FORMAT) ?? {};
  } catch (error) {
    if (!(error instanceof DamagedFileError)) throw error;
    // A power failure can truncate the file. The next reset then examines all of etcd's history.
    return logIgnoredError('reading the reset status')(error) ?? {};
  }
}

export const writeResetStatus = (clusterDirectory: string, status: ResetStatus): void =>
  writeStoredFile(getStatusPath(clusterDirectory), FORMAT, status);

/** Returns whether a process was killed during a reset, which leaves a mix of two states. */
export function wasResetKilled(clusterDirectory: string): boolean {
  const { writer } = readResetStatus(clusterDirectory);
  return !!writer && !isProcessAlive(writer);
}
