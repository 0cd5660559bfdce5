import type { RuntimeContext } from '../../spec/runtime.ts';
import { KubelingError } from '../../support/errors.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';
import { type Engine, EngineApiError, ignoreEngineStatus } from './engine.ts';
import { getOwnerFilter } from './names.ts';

const REMOVAL_TIMEOUT_MS = 60_000;

/**
 * Removes the resources with the cluster's labels, or one component's, until none is listed. Several passes may be
 * needed: the engine completes the requests of a killed process.
 */
export async function removeOwnedResources(engine: Engine, context: RuntimeContext, component?: string): Promise<void> {
  const filters = getOwnerFilter(context, component);
  let lastError = '';
  const remove = (resource: string, request: Parameters<Engine['call']>[1]) =>
    engine
      .call(`remove ${resource}`, request)
      .catch(ignoreEngineStatus(404))
      .catch((error) => {
        // It is in use by, or being removed with, a resource that the next pass will list.
        if (!(error instanceof EngineApiError)) throw error;
        lastError = error.message;
      });
  const runRemovalPass = async () => {
    const [containers, networks, { Volumes }] = await engine.call('list what the cluster owns', (docker) =>
      Promise.all([
        docker.listContainers({ all: true, filters }),
        docker.listNetworks({ filters }),
        docker.listVolumes({ filters }),
      ]),
    );
    const volumes = Volumes ?? [];
    await Promise.all(
      containers.map(({ Id, Names }) =>
        remove(`the container ${Names[0]}`, (docker) => docker.getContainer(Id).remove({ force: true, v: true })),
      ),
    );
    await Promise.all([
      ...volumes.map(({ Name }) => remove(`the volume ${Name}`, (docker) => docker.getVolume(Name).remove())),
      ...networks.map(({ Id, Name }) => remove(`the network ${Name}`, (docker) => docker.getNetwork(Id).remove())),
    ]);
    return containers.length + networks.length + volumes.length === 0;
  };
  const createError = () =>
    new KubelingError(`${lastError}\nRemove whatever else uses it, and delete the cluster again.`);
  await runWithTimeout({ timeoutMs: REMOVAL_TIMEOUT_MS, createError }, (signal) =>
    waitUntil(runRemovalPass, { signal }),
  );
}
