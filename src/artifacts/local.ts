import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { UsageError } from '../support/errors.ts';
import { getExecutableName } from './catalog.ts';

/** The program in KUBELING_BIN_DIR, if that is set and has it. */
export function findInBinDir(name: string): string | undefined {
  const directory = process.env.KUBELING_BIN_DIR;
  if (!directory) return undefined;
  if (!existsSync(directory) || !statSync(directory).isDirectory()) {
    throw new UsageError(`KUBELING_BIN_DIR is ${directory}, which is not a directory. Correct it or unset it.`);
  }
  const path = resolve(directory, getExecutableName(name));
  return existsSync(path) ? resolveExecutable(name, path) : undefined;
}

export function findOnPath(name: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => join(directory, getExecutableName(name))).find(isExecutable);
}

/** Returns the absolute path of a binary, or throws an error that states why it cannot be executed. */
export function resolveExecutable(name: string, given: string): string {
  const path = resolve(given);
  if (isExecutable(path)) return path;
  const problem = !existsSync(path)
    ? 'does not exist. Check the path.'
    : statSync(path).isFile()
      ? 'is not executable. Allow that with chmod +x, or keep it on a disk that is not mounted noexec.'
      : 'is not a file. Name the program itself.';
  throw new UsageError(`The binary for ${name}, ${path}, ${problem}`);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
