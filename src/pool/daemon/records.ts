import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import type { ProcessIdentity } from '../../process/identity.ts';
import { migrateProcessIdentity, processIdentitySchema } from '../../process/identity-file.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getHomeDirectory } from '../../support/directories.ts';
import { getErrorCode, getErrorMessage, KubelingError } from '../../support/errors.ts';
import { readStoredFile, type StoredFormat, writeStoredFile } from '../../support/stored-file.ts';

/** Identifies the owners of an ephemeral cluster. It is written before the cluster exists, and removed after it. */
export interface DaemonRecord {
  name: string;
  daemon: ProcessIdentity;
  holder?: ProcessIdentity;
  /** The id of the test run that it belongs to. */
  run?: string;
  /** Where to request a lease. Only this user can read the record, which contains the token. */
  endpoint?: LeaseEndpoint;
  /** When deleteOrphanedClusters last failed to delete the cluster. */
  sweepFailedAt?: number;
}

export interface LeaseEndpoint {
  key: string;
  port: number;
  token: string;
}

const FORMAT: StoredFormat<DaemonRecord> = {
  schema: z.object({
    name: z.string(),
    daemon: processIdentitySchema,
    holder: z.optional(processIdentitySchema),
    run: z.optional(z.string()),
    endpoint: z.optional(z.object({ key: z.string(), port: z.int(), token: z.string() })),
    sweepFailedAt: z.optional(z.number()),
  }),
  migrations: [
    // A daemon of format 1 uses another protocol, so its lease endpoint is dropped.
    ({ keeper, holder, offer: _endpoint, ...rest }) => ({
      ...rest,
      daemon: migrateProcessIdentity(keeper),
      holder: holder && migrateProcessIdentity(holder),
    }),
  ],
};

const getRecordsDirectory = () => join(getHomeDirectory(), 'keepers');
const getRecordPath = (name: string) => join(getRecordsDirectory(), `${name}.json`);

export const writeDaemonRecord = (record: DaemonRecord): void =>
  writeStoredFile(getRecordPath(record.name), FORMAT, record);

export const removeDaemonRecord = (name: string): void => rmSync(getRecordPath(name), { force: true });

/** The records that this release can read. */
export function listDaemonRecords(): DaemonRecord[] {
  return listRecordFiles().flatMap((file) => {
    try {
      return readStoredFile(join(getRecordsDirectory(), file), FORMAT) ?? [];
    } catch (error) {
      // A power failure can truncate one. Its cluster is still listed, and can be deleted by name.
      logIgnoredError('reading a pool daemon record')(error);
      return [];
    }
  });
}

function listRecordFiles(): string[] {
  try {
    return readdirSync(getRecordsDirectory()).filter((file) => file.endsWith('.json'));
  } catch (cause) {
    if (getErrorCode(cause) === 'ENOENT' || getErrorCode(cause) === 'ENOTDIR') return [];
    throw new KubelingError(`Cannot read ${getRecordsDirectory()}: ${getErrorMessage(cause)}`, { cause });
  }
}
