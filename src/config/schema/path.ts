import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import * as z from 'zod';

let baseDirectory = '.';

/** Runs `parse` with relative paths resolved against `directory`. zod cannot pass a context to transforms. */
export function withBaseDirectory<T>(directory: string, parse: () => T): T {
  baseDirectory = directory;
  try {
    return parse();
  } finally {
    baseDirectory = '.';
  }
}

export const resolveUserPath = (directory: string, path: string): string =>
  resolve(directory, path.replace(/^~(?=[/\\])/, homedir));

/** A path that need not exist. Returns its absolute form. */
export const outputPathSchema = z
  .string()
  .min(1)
  .overwrite((value) => resolveUserPath(baseDirectory, value));

/** A file or directory that must exist. Returns its absolute path. */
export const existingPathSchema = outputPathSchema.refine((value) => existsSync(value), {
  error: ({ input }) => `names ${input}, which does not exist`,
});
