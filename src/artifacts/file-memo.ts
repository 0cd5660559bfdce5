import { hash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { logIgnoredError } from '../support/debug.ts';
import { writePrivateFile } from '../support/files.ts';
import { getCachePath } from './cache.ts';

/** Caches the result of `compute` on disk, until the size or mtime of the file at `path` changes. Undefined is not cached. */
export async function memoizeForFile(
  { key, path, dryRun }: { key: string; path: string; dryRun?: boolean },
  compute: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const { size, mtimeMs } = statSync(path);
  const cachePath = getCachePath('versions', hash('sha256', `${key} ${path}`).slice(0, 32));
  const stamp = `${size} ${mtimeMs} `;
  const cached = tryCacheAccess(() => readFileSync(cachePath, 'utf8'));
  if (cached?.startsWith(stamp)) return cached.slice(stamp.length);
  const result = await compute();
  if (result !== undefined && !dryRun) tryCacheAccess(() => writePrivateFile(cachePath, stamp + result));
  return result;
}

/** These entries are an optimization, so a read-only or inaccessible cache directory is not an error. */
export function tryCacheAccess<T>(access: () => T): T | undefined {
  try {
    return access();
  } catch (error) {
    return logIgnoredError('Accessing the version cache')(error);
  }
}
