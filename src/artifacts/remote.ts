import { existsSync } from 'node:fs';
import type { OperationOptions } from '../spec/runtime.ts';
import { getErrorMessage, indentLines, KubelingError } from '../support/errors.ts';
import { settlePromises } from '../support/wait.ts';
import { addToCache, findCachedBinary, getCachedBinaryPath } from './cache.ts';
import type { Origin, Release } from './catalog.ts';
import { condaSource } from './conda.ts';
import { computeFileChecksum, isBinaryIntact } from './integrity.ts';
import { officialSource } from './official.ts';
import type { RemoteSource } from './source.ts';
import { withStagingDirectory } from './staging.ts';

const SOURCES: Record<Origin, RemoteSource> = { conda: condaSource, official: officialSource };

/** Downloads releases into the cache concurrently, each from the first origin that has it. */
export async function fillCache(releases: Release[], origins: Origin[], options: OperationOptions): Promise<void> {
  const downloads = new Map<string, Promise<void>>();
  const cacheRelease = (release: Release) =>
    tryOrigins(origins, `${release.name} ${release.version}`, options, (source, origin) => {
      const key = `${origin} ${source.getDownloadName(release)}`;
      return downloads.getOrInsertComputed(key, () => downloadRelease(release, origin, options));
    });
  await settlePromises(releases.map(cacheRelease));
}

export const findLatestRemotePatch = (minor: string, origins: Origin[], options: OperationOptions): Promise<string> =>
  tryOrigins(origins, `Kubernetes ${minor}`, options, (source) => source.findLatestPatch(minor, options));

/** The title of the first source that has a release. */
export const findFirstSource = (release: Release, origins: Origin[], options: OperationOptions): Promise<string> =>
  tryOrigins(origins, `${release.name} ${release.version}`, options, async (source) => {
    await source.check(release, options);
    return source.title;
  });

function downloadRelease(release: Release, origin: Origin, options: OperationOptions): Promise<void> {
  const source = SOURCES[origin];
  const job = source.getDownloadName(release);
  return withStagingDirectory(job, options, async (directory) => {
    const hasIntactCopy = async (program: Release) => {
      const cached = findCachedBinary(program, [origin]);
      return cached !== undefined && isBinaryIntact(program.name, cached.location, options);
    };
    // Another process may have downloaded it during the wait.
    const programs = (await hasIntactCopy(release)) ? [] : await source.fetch(release, directory, options);
    await Promise.all(
      programs.map(async (program) => {
        const isCached = existsSync(getCachedBinaryPath(origin, program)) && (await hasIntactCopy(program));
        const checksum = isCached ? undefined : await computeFileChecksum(program.file);
        await addToCache(program.file, origin, program, { requestedVersion: release.version, checksum });
      }),
    );
    const substitute = programs.find(({ version }) => version !== release.version);
    options.onProgress?.(job, substitute ? `fetched ${substitute.version} instead` : 'fetched');
  });
}

async function tryOrigins<T>(
  origins: Origin[],
  subject: string,
  { signal }: OperationOptions,
  attempt: (source: RemoteSource, origin: Origin) => T,
): Promise<Awaited<T>> {
  const reasons: string[] = [];
  for (const origin of origins) {
    try {
      return await attempt(SOURCES[origin], origin);
    } catch (error) {
      signal.throwIfAborted();
      reasons.push(indentLines(`From ${SOURCES[origin].title}: ${getErrorMessage(error)}`));
    }
  }
  throw new KubelingError(
    [
      `Cannot get ${subject}.`,
      ...reasons,
      'Check the version and the network (HTTPS_PROXY, KUBELING_MIRROR), or set KUBELING_BIN_DIR to a directory that has the binaries.',
    ].join('\n'),
  );
}
