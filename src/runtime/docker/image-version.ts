import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { getCachePath } from '../../artifacts/cache.ts';
import { PROGRAMS } from '../../artifacts/catalog.ts';
import { tryCacheAccess } from '../../artifacts/file-memo.ts';
import { parseVersion } from '../../artifacts/reported-version.ts';
import type { Program } from '../../spec/component.ts';
import { KubelingError } from '../../support/errors.ts';
import { writePrivateFile } from '../../support/files.ts';
import { runWithTimeout } from '../../support/wait.ts';
import { SECURITY_OPTIONS } from './container-config.ts';
import type { Engine } from './engine.ts';
import { runContainer } from './output.ts';

const VERSION_TIMEOUT_MS = 60_000;

/** Called before a container is created, to record its engine. Returns the container's labels. */
export type LabelProvider = () => Record<string, string>;

/** Returns the version that an image's program reports, which may differ from its tag. It is cached per image. */
export async function getImageVersion(
  engine: Engine,
  { name, command = name, image }: Program,
  imageId: string,
  { signal, getLabels }: { signal: AbortSignal; getLabels: LabelProvider },
): Promise<string | undefined> {
  const args = PROGRAMS.get(name)?.versionArgs;
  if (!args) return undefined;
  const cachePath = getCachePath(
    'versions',
    createHash('sha256').update(`${command} ${imageId}`).digest('hex').slice(0, 32),
  );
  const cached = tryCacheAccess(() => readFileSync(cachePath, 'utf8'));
  if (cached !== undefined) return cached || undefined;

  const container = `kubeling-version-${randomBytes(6).toString('hex')}`;
  const HostConfig = { ...SECURITY_OPTIONS, NetworkMode: 'none' };
  const config = {
    name: container,
    Image: imageId,
    Entrypoint: [command],
    Cmd: [...args],
    Labels: getLabels(),
    HostConfig,
  };
  const createError = () => new KubelingError(`${command} in ${image} does not tell its version. Check the image.`);
  const { exitCode, output } = await runWithTimeout({ timeoutMs: VERSION_TIMEOUT_MS, createError, signal }, (signal) =>
    runContainer(engine, config, signal, `run ${command} from ${image}`),
  );
  if (exitCode !== 0) return undefined;
  const version = parseVersion(output);
  tryCacheAccess(() => writePrivateFile(cachePath, version ?? ''));
  return version;
}
