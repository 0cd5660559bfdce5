import { hash } from 'node:crypto';
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const TEMPORARY_PREFIX = 'kubeling-logs-';
const MAX_TEMPORARY_AGE_MS = 24 * 60 * 60_000;
const MAX_TEMPORARY_COUNT = 100;
const MAX_NAME_LENGTH = 60;

/** Returns a new directory's path under `parent`. The hash keeps apart titles that differ only in omitted characters. */
export function getArtifactDirectory(parent: string, title: string, uniqueId: string): string {
  const words = title.match(/[\p{L}\p{N}]+/gu) ?? [];
  const name = [...words.join('-')].slice(-MAX_NAME_LENGTH).join('').replace(/^-/, '');
  return resolve(parent, `${name}-${hash('sha256', uniqueId).slice(0, 8)}`);
}

/** Removes this user's directories from earlier failures: those older than a day, and all but the newest. */
function pruneTemporaryDirectories(): void {
  const directories = readdirSync(tmpdir())
    .filter((name) => new RegExp(`^${TEMPORARY_PREFIX}\\w{6}$`).test(name))
    .flatMap((name) => {
      const stats = lstatSync(join(tmpdir(), name), { throwIfNoEntry: false });
      return stats?.isDirectory() && stats.uid === (process.getuid?.() ?? 0) ? { name, time: stats.mtimeMs } : [];
    })
    .sort((a, b) => b.time - a.time);
  for (const [index, { name, time }] of directories.entries()) {
    if (index >= MAX_TEMPORARY_COUNT - 1 || time < Date.now() - MAX_TEMPORARY_AGE_MS)
      rmSync(join(tmpdir(), name), { recursive: true, force: true });
  }
}

/** Creates `directory`, or without one a temporary directory, which outlives the cluster. */
export function createArtifactDirectory(directory: string | undefined): string {
  if (directory === undefined) {
    pruneTemporaryDirectories();
    return mkdtempSync(join(tmpdir(), TEMPORARY_PREFIX));
  }
  // The same test may have failed in an earlier run.
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  return directory;
}
