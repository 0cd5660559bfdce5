import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { findLatestPatch, isOffline } from '../../artifacts/binaries.ts';
import { findLatestVersion } from '../../artifacts/catalog.ts';
import type { OperationOptions } from '../../spec/runtime.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import { findRegistryCredentials } from './credentials.ts';
import { describeEndpoint } from './endpoint.ts';
import { type Engine, EngineApiError, ignoreEngineStatus } from './engine.ts';

/** Returns an image's id, after pulling it if the engine lacks it. */
export async function ensureImage(engine: Engine, reference: string, options: OperationOptions): Promise<string> {
  const { signal } = options;
  const inspect = () =>
    engine.call(
      `look up the image ${reference}`,
      (docker) => docker.getImage(reference).inspect({ abortSignal: signal } as object),
      signal,
    );
  const present = await inspect().catch(ignoreEngineStatus(404));
  if (present) return present.Id;
  if (isOffline()) {
    throw new KubelingError(
      `The Docker engine at ${describeEndpoint(engine.endpoint)} lacks the image ${reference}, and KUBELING_OFFLINE is set.\n` +
        'Run `kubeling fetch` with the same settings while online, or `docker load` the image.',
    );
  }
  const reason = await pull(engine, reference, options).catch((error) => {
    if (error instanceof EngineApiError) return error.reason;
    throw error;
  });
  if (reason) {
    throw new KubelingError(
      `The Docker engine at ${describeEndpoint(engine.endpoint)} could not pull ${reference}.\n${indentLines(reason)}\n` +
        'Check the name and tag, and `docker login` if it is private. `imageRepository` selects a mirror.',
    );
  }
  return (await inspect()).Id;
}

interface PullEvent {
  id?: string;
  status?: string;
  progressDetail?: { current?: number };
  error?: string;
  errorDetail?: { message?: string };
}

/** Returns the reason if the pull failed. After the pull has started, errors arrive as stream events. */
async function pull(
  engine: Engine,
  reference: string,
  { signal, onProgress }: OperationOptions,
): Promise<string | undefined> {
  // With no tag, the engine would pull every tag.
  const fromImage = /[:@][^/]*$/.test(reference) ? reference : `${reference}:latest`;
  const authconfig = await findRegistryCredentials(reference, signal);
  onProgress?.(reference, 'pulling');
  const reply = engine.stream(`pull ${reference}`, {
    method: 'POST',
    path: '/images/create',
    query: { fromImage },
    authconfig,
    signal,
  });
  const layerBytes = new Map<string | undefined, number>();
  let failure: string | undefined;
  // It reads to the end: an abort of a stream that was left open would emit an unhandled error.
  for await (const line of createInterface({ input: Readable.from(reply) })) {
    const { id, status, progressDetail, error, errorDetail }: PullEvent = JSON.parse(line || '{}');
    failure ??= errorDetail?.message ?? error;
    if (status !== 'Downloading') continue;
    layerBytes.set(id, progressDetail?.current ?? 0);
    const bytes = [...layerBytes.values()].reduce((sum, each) => sum + each);
    onProgress?.(reference, `pulling, ${Math.round(bytes / 1e6)} MB`);
  }
  if (!failure) onProgress?.(reference, 'pulled');
  return failure;
}

/** The newest patch of which the engine has an apiserver image, or else the newest that was released. */
export async function findLatestImagePatch(engine: Engine, minor: string, options: OperationOptions): Promise<string> {
  const { signal, dryRun } = options;
  const listing = engine.call('list its images', (docker) => docker.listImages({ abortSignal: signal }), signal);
  const images = await (dryRun ? listing.catch(() => []) : listing);
  const tags = images.flatMap(({ RepoTags }) => RepoTags ?? []);
  const present = findLatestVersion(
    minor,
    tags.flatMap((tag) => /\/kube-apiserver:v(\d+\.\d+\.\d+)$/.exec(tag)?.[1] ?? []),
  );
  if (present) return present;
  if (isOffline() && !dryRun) {
    throw new KubelingError(
      `The Docker engine at ${describeEndpoint(engine.endpoint)} has no image of Kubernetes ${minor}, and KUBELING_OFFLINE is set.\n` +
        'Run `kubeling fetch` with the same settings while online.',
    );
  }
  return findLatestPatch(minor, { ...options, source: 'official' });
}
