// A second copy of what delete needs from the record, for when the record is damaged.
import { join } from 'node:path';
import * as z from 'zod/mini';
import { logIgnoredError } from '../support/debug.ts';
import { readStoredFile, type StoredFormat, writeStoredFile } from '../support/stored-file.ts';
import type { ClusterRecord } from './record.ts';

type RecoveryFields = Pick<ClusterRecord, 'id' | 'kubeconfig'>;

const FORMAT: StoredFormat<RecoveryFields & { directory: string }> = {
  schema: z.object({ directory: z.string(), id: z.string(), kubeconfig: z.optional(z.object({ file: z.string() })) }),
  migrations: [],
};

const getRecoveryPath = (directory: string): string => join(directory, 'recovery.json');

export function writeRecoveryFile(directory: string, { id, kubeconfig }: ClusterRecord): void {
  writeStoredFile(getRecoveryPath(directory), FORMAT, { directory, id, kubeconfig }, { durable: false });
}

/** Returns undefined if the file is absent or damaged, or was copied from another cluster's directory. */
export function readRecoveryFile(directory: string): RecoveryFields | undefined {
  try {
    const stored = readStoredFile(getRecoveryPath(directory), FORMAT);
    return stored?.directory === directory ? stored : undefined;
  } catch (error) {
    logIgnoredError('Reading recovery.json')(error);
    return undefined;
  }
}
