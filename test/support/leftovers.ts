import { findLeftovers } from './inspect.ts';
import { runtimeConfig } from './kubeling.ts';

const FINDERS_BY_RUNTIME: Record<string, (name: string) => Promise<string[]>> = {
  binary: async () => [],
  async docker(name: string) {
    const { listOwnedResources } = await import('../docker/support/engine.ts');
    return Object.values(await listOwnedResources(name)).flat();
  },
  async kubernetes(name: string) {
    const { getNames, findObjectsNamed } = await import('../kubernetes/host.ts');
    const objects = await findObjectsNamed('kubeling-');
    return getNames(objects.filter(({ metadata }) => metadata.labels?.['kubeling/cluster'] === name));
  },
};

/** All that exists of a cluster: on this machine, and on the engine or host of the runtime under test. */
export const findAllLeftovers = async (name: string) => [
  ...findLeftovers(name),
  ...(await FINDERS_BY_RUNTIME[runtimeConfig.runtime](name)),
];
