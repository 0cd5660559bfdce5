import * as z from 'zod/mini';
import { logDebug } from '../support/debug.ts';
import {
  DamagedFileError,
  readStoredFile,
  renameKeys,
  type StoredFormat,
  writeStoredFile,
} from '../support/stored-file.ts';
import type { ProcessIdentity } from './identity.ts';

export const processIdentitySchema = z.object({ pid: z.int().check(z.positive()), startToken: z.string() });

export const migrateProcessIdentity = (identity: object): object => renameKeys(identity, { birth: 'startToken' });

const FORMAT: StoredFormat<ProcessIdentity> = { schema: processIdentitySchema, migrations: [migrateProcessIdentity] };

export const writeIdentityFile = (path: string, identity: ProcessIdentity, options?: { durable: boolean }): void =>
  writeStoredFile(path, FORMAT, identity, options);

export function readIdentityFile(path: string): ProcessIdentity | undefined {
  try {
    return readStoredFile(path, FORMAT);
  } catch (error) {
    if (!(error instanceof DamagedFileError)) throw error;
    // Only a power failure truncates this file, and no process survives that.
    logDebug(`${path} ${error.problem}: the process counts as stopped`);
    return undefined;
  }
}
