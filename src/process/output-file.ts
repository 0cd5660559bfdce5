import { readdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { logIgnoredError } from '../support/debug.ts';
import { getTemporaryPath, resolveOutputPath, writePrivateFile } from '../support/files.ts';
import { startDaemon } from './helper-process.ts';
import { isPidInUse } from './identity.ts';

/** Removes the file in its first argument when stdin closes, which happens even if the parent gets SIGKILL. */
const CLEANUP_SCRIPT = `process.stdin.resume().on('close', () => require('node:fs').rmSync(process.argv[1], { force: true }))`;

/** `writePrivateFile` for a path outside the state directory, where deleting the cluster removes no temporary file. */
export function writeOutputFile(path: string, content: Buffer): void {
  const target = resolveOutputPath(path);
  // If it cannot start, removeStaleTemporaryFiles still applies on the next write.
  const args = ['-e', CLEANUP_SCRIPT, getTemporaryPath(target)];
  const cleanupProcess = startDaemon({ name: 'temporary file cleanup', args, pipes: true });
  try {
    removeStaleTemporaryFiles(target);
    writePrivateFile(path, content, { durable: true });
  } finally {
    if (cleanupProcess.pid) cleanupProcess.kill('SIGKILL');
  }
}

/** Removes what a writer of `target` left when its cleanup process died with it, as in a power failure. */
function removeStaleTemporaryFiles(target: string): void {
  try {
    for (const name of readdirSync(dirname(target))) {
      const pid = Number(/(\d+)\.tmp$/.exec(name)?.[1]);
      const isTemporary = pid > 0 && name === basename(getTemporaryPath(target, pid));
      if (isTemporary && !isPidInUse(pid)) rmSync(join(dirname(target), name));
    }
  } catch (error) {
    // The directory is missing or not accessible: the write creates it or reports the error.
    logIgnoredError('removing stale temporary files')(error);
  }
}
