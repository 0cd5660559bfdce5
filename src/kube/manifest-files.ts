import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { UsageError } from '../support/errors.ts';
import { createReadError } from '../support/user-file.ts';

const MANIFEST_NAME = /\.(ya?ml|json)$/i;
const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const MAX_DIRECTORIES_SHOWN = 10;

const isKustomizationFile = (path: string) => KUSTOMIZATION_NAMES.includes(basename(path));

/** Returns the directory to build, if `path` is a kustomization file or a directory that contains one. */
export function findKustomizationRoot(path: string): string | undefined {
  if (KUSTOMIZATION_NAMES.some((name) => existsSync(join(path, name)))) return path;
  return isKustomizationFile(path) && existsSync(path) ? dirname(path) : undefined;
}

/** Returns `path` itself, or the manifest files under it if it is a directory. */
export function listManifestFiles(path: string): string[] {
  const files = isDirectory(path) ? walkDirectory(path, new Set()) : [path];
  if (files.length === 0) {
    throw new UsageError(`The directory ${path} holds no .yaml, .yml or .json file. Check the path.`);
  }
  // Building all of them would apply bases and their overlays together.
  const roots = files.filter((file) => file !== path && isKustomizationFile(file)).map(dirname);
  if (roots.length === 0) return files;
  throw new UsageError(
    `${path} has no kustomization.yaml, but these subdirectories do: ${roots.slice(0, MAX_DIRECTORIES_SHOWN).join(', ')}.\n` +
      'Specify the directories to build, or the files to apply.',
  );
}

function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // Reading it as a file reports the error.
    return false;
  }
}

/** Skips hidden entries, in which editors, Git and mounted ConfigMaps keep copies. */
function walkDirectory(directory: string, visited: Set<string>): string[] {
  let names: string[];
  try {
    const realPath = realpathSync(directory);
    names = visited.has(realPath) ? [] : readdirSync(directory);
    visited.add(realPath);
  } catch (cause) {
    throw createReadError(directory, cause);
  }
  return names.sort().flatMap((name) => {
    if (name.startsWith('.')) return [];
    const path = join(directory, name);
    if (isDirectory(path)) return walkDirectory(path, visited);
    return MANIFEST_NAME.test(name) || isKustomizationFile(name) ? path : [];
  });
}
