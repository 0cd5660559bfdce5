import { mkdirSync, mkdtempSync, readdirSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createOwnerToken, isOwnerDead } from '../process/owner-token.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { logIgnoredError } from '../support/debug.ts';
import { createWriteError } from '../support/files.ts';
import { waitUntil } from '../support/wait.ts';
import { getCachePath } from './cache.ts';

/** A download that takes longer may be stalled, so other processes stop waiting for it. */
const DOWNLOAD_WAIT_MS = 3 * 60_000;
/** The liveness of a process on another machine or in a container is unknown, so its directory expires by age. */
const STALE_AGE_MS = 24 * 3600_000;

/**
 * Runs `work` in a temporary directory on the cache's file system. It first waits for another process with the same
 * `job`. That only avoids a duplicate download: concurrent runs are also correct.
 */
export async function withStagingDirectory<T>(
  job: string,
  { signal, onProgress }: OperationOptions,
  work: (directory: string) => Promise<T>,
): Promise<T> {
  const root = getCachePath('staging');
  wrapWriteError(root, () => mkdirSync(root, { recursive: true }));
  await removeStaleDirectories(root);
  const directory = await waitUntil(
    () => {
      const isBusy = listStagingDirectories(root).some((other) => other.job === job && other.isActive);
      if (!isBusy) return wrapWriteError(root, () => mkdtempSync(join(root, `${job}@${createOwnerToken()}@`)));
      onProgress?.(job, 'waiting for another process that is fetching it');
    },
    { signal, intervalMs: 50 },
  );
  try {
    return await work(directory);
  } finally {
    await removeDirectory(directory);
    await removeStaleDirectories(root);
  }
}

function listStagingDirectories(root: string) {
  return readdirSync(root).map((entry) => {
    const [job, owner = ''] = entry.split('@');
    const path = join(root, entry);
    const age = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    const isStale = isOwnerDead(owner) || age > STALE_AGE_MS;
    return { path, job, isStale, isActive: !isStale && age < DOWNLOAD_WAIT_MS };
  });
}

async function removeStaleDirectories(root: string): Promise<void> {
  await Promise.all(listStagingDirectories(root).map(({ path, isStale }) => isStale && removeDirectory(path)));
}

// A later download removes a directory that cannot be removed now.
const removeDirectory = (directory: string) =>
  rm(directory, { recursive: true, force: true }).catch(logIgnoredError(`remove ${directory}`));

function wrapWriteError<T>(path: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    throw createWriteError(path, cause);
  }
}
