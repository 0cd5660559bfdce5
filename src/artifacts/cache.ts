import { existsSync, readdirSync } from 'node:fs';
import { chmod, mkdir, open, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { getCacheDirectory } from '../support/directories.ts';
import { createWriteError, readJsonFile, writePrivateFile } from '../support/files.ts';
import { chooseVersion, getExecutableName, getPlatform, type Origin, type Release } from './catalog.ts';

export interface CachedBinary {
  location: string;
  version: string;
  origin: Origin;
}

/** A path in the cache. `v1` is the version of its layout. */
export const getCachePath = (...parts: string[]): string => join(getCacheDirectory(), 'v1', ...parts);

const getProgramDirectory = (origin: Origin, name: string) =>
  getCachePath(`${getPlatform().os}-${getPlatform().arch}`, origin, name);

export const getCachedBinaryPath = (origin: Origin, { name, version }: Release): string =>
  join(getProgramDirectory(origin, name), version, getExecutableName(name));

export const getChecksumPath = (binaryPath: string): string => `${binaryPath}.sha256`;

export function listCachedBinaries(name: string, origins: Origin[]): CachedBinary[] {
  return origins.flatMap((origin) => {
    const directory = getProgramDirectory(origin, name);
    return (existsSync(directory) ? readdirSync(directory) : [])
      .map((version) => ({ origin, version, location: getCachedBinaryPath(origin, { name, version }) }))
      .filter(({ location }) => existsSync(location));
  });
}

const getSubstitutePath = (origin: Origin, { name, version }: Release) =>
  join(getProgramDirectory(origin, name), `${version}.substitute`);

/** Returns the cached release, or else the substitute that an origin supplied for it. */
export function findCachedBinary(release: Release, origins: Origin[]): CachedBinary | undefined {
  const cachedAs = (origin: Origin, version: string | undefined) =>
    listCachedBinaries(release.name, [origin]).filter((each) => each.version === version);
  return (
    origins.flatMap((origin) => cachedAs(origin, release.version))[0] ??
    origins.flatMap((origin) => cachedAs(origin, readJsonFile<string>(getSubstitutePath(origin, release))))[0]
  );
}

/** Returns the closest cached version of a release that cannot be downloaded. */
export function findNearestCachedBinary(release: Release, origins: Origin[]): CachedBinary | undefined {
  const cached = listCachedBinaries(release.name, origins);
  const chosen = chooseVersion(
    release,
    cached.map(({ version }) => version),
  );
  return cached.find(({ version }) => version === chosen);
}

/**
 * Moves a complete `file` into the cache atomically and durably. If `release` is a substitute for `requestedVersion`,
 * that is recorded too. Without `checksum`, the cache has an intact copy already, and keeps it.
 */
export async function addToCache(
  file: string,
  origin: Origin,
  release: Release,
  { requestedVersion, checksum }: { requestedVersion: string; checksum?: string },
): Promise<void> {
  const target = getCachedBinaryPath(origin, release);
  try {
    await chmod(file, 0o755);
    const handle = await open(file, 'r+');
    await handle.sync().finally(() => handle.close());
    await mkdir(dirname(target), { recursive: true });
    if (checksum) {
      writePrivateFile(getChecksumPath(target), checksum, { durable: true, mode: 0o644 });
      await rename(file, target);
    }
    if (requestedVersion !== release.version)
      writePrivateFile(
        getSubstitutePath(origin, { ...release, version: requestedVersion }),
        JSON.stringify(release.version),
        { durable: true, mode: 0o644 },
      );
  } catch (cause) {
    throw createWriteError(target, cause);
  }
}
