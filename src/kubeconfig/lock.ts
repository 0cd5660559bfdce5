import { readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createOwnerToken, isOwnerDead } from '../process/owner-token.ts';
import { startTrace } from '../support/debug.ts';
import { getErrorCode, KubelingError } from '../support/errors.ts';
import { createWriteError } from '../support/files.ts';

const LOCK_TIMEOUT_MS = 5000;

/**
 * Runs `work` while holding FILE.lock, as kubectl does. The lock is an atomically created symlink whose target
 * identifies this process, so it is detectably stale after a SIGKILL. Another tool's lock is never removed.
 */
export async function withKubeconfigLock<T>(file: string, work: () => Promise<T>): Promise<T> {
  const lock = `${file}.lock`;
  const createError = () =>
    new KubelingError(
      `Cannot change ${file}: the lock ${lock} has been held for ${LOCK_TIMEOUT_MS / 1000} s.\n` +
        'If no kubectl or other tool is writing that file, delete the lock and try again.',
    );
  // The timeout applies per holder, because a long queue of processes may still be progressing.
  let holder: string | undefined;
  let heldSince = Date.now();
  const finishTrace = startTrace(`acquire ${lock}`);
  while (!tryAcquire(lock)) {
    const owner = readOwner(lock);
    if (owner !== holder) [holder, heldSince] = [owner, Date.now()];
    if (Date.now() - heldSince > LOCK_TIMEOUT_MS) throw createError();
    await sleep(10);
  }
  finishTrace('done');
  try {
    return await work();
  } finally {
    rmSync(lock, { force: true });
  }
}

function tryAcquire(lock: string): boolean {
  if (createLockFile(lock)) return true;
  const owner = readOwner(lock);
  if (!owner || !isOwnerDead(owner)) return false;
  // Only one process may remove a stale lock. A second would remove the lock that the first has just created.
  const guard = `${lock}.takeover`;
  if (!tryAcquire(guard)) return false;
  if (readOwner(lock) === owner) rmSync(lock, { force: true });
  rmSync(guard, { force: true });
  return createLockFile(lock);
}

function createLockFile(lock: string): boolean {
  try {
    try {
      symlinkSync(createOwnerToken(), lock);
    } catch {
      // Windows and some network file systems have no symlinks. Any other error recurs here.
      writeFileSync(lock, '', { flag: 'wx' });
    }
    return true;
  } catch (cause) {
    if (getErrorCode(cause) === 'EEXIST') return false;
    throw createWriteError(lock, cause);
  }
}

function readOwner(lock: string): string | undefined {
  try {
    return readlinkSync(lock);
  } catch {
    return undefined;
  }
}
