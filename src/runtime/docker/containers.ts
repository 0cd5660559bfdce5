import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import type { ContainerCreateOptions } from 'dockerode';
import { PortInUseError } from '../../support/error-classes.ts';
import { createWriteError } from '../../support/files.ts';
import { LOOPBACK } from '../../support/ports.ts';
import { type Engine, EngineApiError, ignoreEngineStatus } from './engine.ts';
import { LABELS } from './names.ts';

/** The engine's API has no status for this error. These are the messages of Docker, Docker Desktop and Podman. */
const PORT_TAKEN = /address already in use|port is already allocated|ports are not available/i;

/**
 * Ensures that a stopped container with this name and configuration exists. One that matches, including its image, is
 * reused.
 */
export async function ensureContainer(
  engine: Engine,
  name: string,
  config: ContainerCreateOptions,
  networkId: string,
): Promise<void> {
  const { Image = '' } = config;
  const image = await engine.call(`look up the image ${Image}`, (docker) => docker.getImage(Image).inspect());
  const digest = createHash('sha256')
    .update(JSON.stringify([config, image.Id, networkId]))
    .digest('hex')
    .slice(0, 16);
  const present = await engine
    .call(`look up ${name}`, (docker) => docker.getContainer(name).inspect())
    .catch(ignoreEngineStatus(404));
  if (present?.Config.Labels[LABELS.config] === digest) {
    if (present.State.Running) await stopContainer(engine, name, 0);
    return;
  }
  if (present)
    await engine.call(`replace ${name}`, (docker) => docker.getContainer(name).remove({ force: true, v: true }));
  for (const { Type, Source } of config.HostConfig?.Mounts ?? []) {
    if (Type !== 'volume') continue;
    await engine.call(`create the volume ${Source}`, (docker) =>
      docker.createVolume({ Name: Source, Labels: config.Labels }),
    );
  }
  const Labels = { ...config.Labels, [LABELS.config]: digest };
  // Without `_query` and `_body`, dockerode repeats the whole configuration in the URL.
  const request = { _query: { name }, _body: { ...config, Labels } } as ContainerCreateOptions;
  await engine.call(`create ${name}`, (docker) => docker.createContainer(request));
}

export async function startContainer(engine: Engine, name: string, component: string): Promise<void> {
  try {
    await engine.call(`start ${name}`, (docker) => docker.getContainer(name).start());
  } catch (cause) {
    if (!(cause instanceof EngineApiError && PORT_TAKEN.test(cause.reason))) throw cause;
    const [, host = LOOPBACK, port] = /([\d.]+):(\d+)/.exec(cause.reason) ?? [];
    throw new PortInUseError(component, { host, port: Number(port) });
  }
}

export async function stopContainer(engine: Engine, name: string, graceMs: number): Promise<void> {
  const t = Math.ceil(graceMs / 1000);
  await engine
    .call(`stop ${name}`, (docker) => docker.getContainer(name).stop({ t }))
    .catch(ignoreEngineStatus(304, 404));
}

/** Creates the source directory of a bind mount. The engine rejects a missing one. */
export function createMountSource(directory: string): void {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw createWriteError(directory, cause);
  }
}
