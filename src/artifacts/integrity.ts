import { createHash } from 'node:crypto';
import { createReadStream, existsSync, readFileSync } from 'node:fs';
import type { OperationOptions } from '../spec/runtime.ts';
import { getChecksumPath } from './cache.ts';
import { memoizeForFile } from './file-memo.ts';
import { resolveExecutable } from './local.ts';
import { getReportedVersion } from './reported-version.ts';

export async function computeFileChecksum(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest('hex');
}

/** Returns whether a cached binary is the one that was downloaded. It is read again only if its size or mtime changed. */
export async function isBinaryIntact(name: string, path: string, options: OperationOptions): Promise<boolean> {
  const checksumPath = getChecksumPath(path);
  if (existsSync(checksumPath)) {
    const actual = await memoizeForFile({ key: 'sha256', path, dryRun: options.dryRun }, () =>
      computeFileChecksum(path),
    );
    return actual === readFileSync(checksumPath, 'utf8');
  }
  // A cache that 0.1.0 filled has no checksums. conda-forge's Prometheus reports no version.
  return (
    name === 'prometheus' || (await getReportedVersion(name, resolveExecutable(name, path), options)) !== undefined
  );
}
