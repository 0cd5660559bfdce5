import type { ApiClient } from '../kube/api.ts';
import { type ApplyOptions, applyObjects } from '../kube/apply.ts';
import { findUndiscoveredCrds, isCrd } from '../kube/crds.ts';
import type { ManifestInput } from '../kube/manifests.ts';
import type { KubeObject } from '../kube/objects.ts';
import { getErrorCode, getErrorMessage, KubelingError } from '../support/errors.ts';
import { CONTROLLER_MANAGER } from '../support/names.ts';
import type { ControlPlane } from './control-plane.ts';
import { readClusterManifests } from './manifests.ts';
import { startComponents, stopComponent } from './supervisor/components.ts';

/** Applies manifests. On return, their CRDs are served and the garbage collector has discovered them. */
export async function applyManifests<T = KubeObject>(
  controlPlane: ControlPlane,
  input: ManifestInput,
  options: ApplyOptions = {},
): Promise<T[]> {
  const objects = await readClusterManifests(controlPlane, input, options.signal);
  return withApi(controlPlane, async (api) => {
    const apply = (onCrdsServed?: () => void) =>
      applyObjects(api, objects, { ...options, onCrdsServed }) as Promise<T[]>;
    const addsKinds =
      controlPlane.hasComponent(CONTROLLER_MANAGER) &&
      (await findUndiscoveredCrds(api, objects.filter(isCrd), options.signal)).length > 0;
    return addsKinds
      ? controlPlane.runExclusively(() => applyWithControllerRestart(controlPlane, apply), options.signal)
      : apply();
  });
}

/**
 * The garbage collector discovers new kinds only at start-up and every 30 s. It is therefore stopped while the CRDs are
 * written, and restarted while the other objects are.
 */
async function applyWithControllerRestart<T>(
  controlPlane: ControlPlane,
  apply: (onCrdsServed?: () => void) => Promise<T>,
): Promise<T> {
  if (!(await isRunning(controlPlane, CONTROLLER_MANAGER))) return apply();
  const stopped = stopComponent(controlPlane, CONTROLLER_MANAGER, { graceMs: 0 });
  let onCrdsServed = () => {};
  const crdsServed = new Promise<void>((resolve) => {
    onCrdsServed = resolve;
  });
  // The controllers must restart even if the apply fails or is aborted, so the caller's signal is not passed.
  const applied = apply(onCrdsServed).finally(onCrdsServed);
  const restarted = Promise.all([stopped, crdsServed]).then(() => startComponents(controlPlane, [CONTROLLER_MANAGER]));
  await Promise.allSettled([applied, restarted]);
  return (await Promise.all([applied, restarted]))[0];
}

const isRunning = async (controlPlane: ControlPlane, component: string) =>
  Object.hasOwn(await controlPlane.runtime.listRunning(), component);

export async function withApi<T>(controlPlane: ControlPlane, call: (api: ApiClient) => Promise<T>): Promise<T> {
  try {
    return await call(await controlPlane.getApiClient());
  } catch (cause) {
    if (getErrorCode(cause) !== 'ECONNREFUSED') throw cause;
    throw new KubelingError(
      `The apiserver of the cluster ${controlPlane.name} does not answer: ${getErrorMessage(cause)}.\n` +
        'It was stopped, has died or was deleted. `cluster.start()` starts whatever does not run.',
      { cause },
    );
  }
}
