import { setMaxListeners } from 'node:events';
import type { ComponentSpec } from '../../spec/component.ts';
import type { Artifact, OperationOptions } from '../../spec/runtime.ts';
import { createAbortController } from '../../support/wait.ts';
import { getImage } from './container-config.ts';
import type { Engine } from './engine.ts';
import { getImageVersion, type LabelProvider } from './image-version.ts';
import { ensureImage } from './images.ts';

/** Pulls the missing images concurrently, and returns the resolved artifacts by component. */
export async function resolveImages(
  engine: Engine,
  specs: ComponentSpec[],
  { getLabels, ...options }: OperationOptions & { getLabels: LabelProvider },
): Promise<Record<string, Artifact>> {
  const failure = createAbortController();
  const signal = AbortSignal.any([options.signal, failure.signal]);
  setMaxListeners(0, signal);
  const pulls = new Map<string, Promise<string>>();
  const artifacts: Record<string, Artifact> = {};
  const resolveImage = async (spec: ComponentSpec) => {
    const location = getImage(spec);
    const artifact: Artifact = { location };
    artifacts[spec.name] = artifact;
    const pull = pulls.get(location) ?? ensureImage(engine, location, { ...options, signal });
    pulls.set(location, pull);
    artifact.digest = await pull;
    artifact.version = await getImageVersion(engine, spec.program, artifact.digest, { signal, getLabels });
  };
  // The first failure aborts the others, and each removes its container before the failure is reported.
  await Promise.all(specs.map((spec) => resolveImage(spec).catch((error) => failure.abort(error))));
  signal.throwIfAborted();
  return artifacts;
}
