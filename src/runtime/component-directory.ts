import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { RuntimeContext } from '../spec/runtime.ts';
import { createWriteError } from '../support/files.ts';

/** Returns the directory for a component's runtime files. */
export const getComponentDirectory = ({ directory }: Pick<RuntimeContext, 'directory'>, name: string): string =>
  join(directory, 'components', name);

export const getFilesDirectory = (context: RuntimeContext, name: string): string =>
  join(getComponentDirectory(context, name), 'files');

/**
 * Replaces the content of a stopped component's files directory, and returns its path. The directory itself is kept,
 * because it may be mounted.
 */
export function writeComponentFiles(context: RuntimeContext, name: string, files: Record<string, Buffer>): string {
  const directory = getFilesDirectory(context, name);
  try {
    for (const stale of existsSync(directory) ? readdirSync(directory) : [])
      rmSync(join(directory, stale), { recursive: true });
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    for (const [file, content] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, file)), { recursive: true, mode: 0o700 });
      writeFileSync(join(directory, file), content, { mode: 0o600 });
    }
  } catch (cause) {
    throw createWriteError(directory, cause);
  }
  return directory;
}
