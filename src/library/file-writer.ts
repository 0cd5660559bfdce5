import { closeSync, existsSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { UsageError } from '../support/errors.ts';
import { createWriteError, resolveOutputPath } from '../support/files.ts';

/** Rejects an unwritable `path` before the long work whose result it is for, without changing the file. */
export function createFileWriter(path: string): (content: string) => void {
  const target = resolveOutputPath(path);
  try {
    const existed = existsSync(target);
    closeSync(openSync(target, 'a'));
    if (!existed) rmSync(target);
  } catch (cause) {
    throw new UsageError(createWriteError(path, cause).message, { cause });
  }
  return (content) => {
    try {
      writeFileSync(path, content);
    } catch (cause) {
      throw createWriteError(path, cause);
    }
  };
}
