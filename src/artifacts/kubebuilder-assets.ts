// KUBEBUILDER_ASSETS, the directory in which envtest finds etcd, kube-apiserver and kubectl.
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Artifact, OperationOptions } from '../spec/runtime.ts';
import { getErrorCode } from '../support/errors.ts';
import { createWriteError } from '../support/files.ts';
import { getCachePath } from './cache.ts';
import { getExecutableName } from './catalog.ts';
import { resolveExecutable } from './local.ts';
import { getReportedVersion } from './reported-version.ts';

/** Returns the program in KUBEBUILDER_ASSETS, if that is set and has it. */
export async function findInKubebuilderAssets(name: string, options: OperationOptions): Promise<Artifact | undefined> {
  const directory = process.env.KUBEBUILDER_ASSETS;
  const path = directory && resolve(directory, getExecutableName(name));
  if (!path || !existsSync(path)) return undefined;
  const location = resolveExecutable(name, path);
  return { location, version: await getReportedVersion(name, location, options) };
}

/** Returns a directory in the cache that has a symbolic link to each binary. Any number of processes may fill it. */
export function linkKubebuilderAssets(binaries: { name: string; location: string }[]): string {
  // Relative paths keep the directory valid in a copy of the cache.
  const paths = binaries.map(({ location }) => relative(getCachePath(), location));
  const directory = getCachePath('kubebuilder-assets', hash('sha256', paths.join('\n')).slice(0, 16));
  for (const { name, location } of binaries) {
    const link = join(directory, getExecutableName(name));
    if (existsSync(link)) continue;
    try {
      mkdirSync(directory, { recursive: true });
      symlinkSync(relative(realpathSync(directory), realpathSync(location)), link);
    } catch (cause) {
      if (getErrorCode(cause) !== 'EEXIST') throw createWriteError(link, cause);
    }
  }
  return directory;
}
