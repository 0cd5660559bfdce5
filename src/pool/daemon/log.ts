// The log file that all pool daemons share. It is outside the cluster's directory, because a failed reset deletes that.
import { mkdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { getHomeDirectory } from '../../support/directories.ts';
import { sanitizeMessage } from '../../support/errors.ts';
import { createWriteError } from '../../support/files.ts';
import { MIB } from '../../support/units.ts';

const MAX_LOG_BYTES = MIB;

export const getPoolLogPath = (): string => join(getHomeDirectory(), 'pool.log');

/** Creates the directory of the log file, empties a file above MAX_LOG_BYTES, and returns its path. */
export function preparePoolLog(): string {
  const path = getPoolLogPath();
  try {
    mkdirSync(getHomeDirectory(), { recursive: true, mode: 0o700 });
    if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) truncateSync(path);
  } catch (cause) {
    throw createWriteError(path, cause);
  }
  return path;
}

/** Call it only in a pool daemon, whose stderr is the log file. */
export const writePoolLog = (clusterName: string, message: string): void =>
  console.error(`${new Date().toISOString()} ${clusterName}: ${sanitizeMessage(message)}`);
