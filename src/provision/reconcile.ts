import { ADMIN_CERTIFICATES, type ControlPlane } from '../cluster/control-plane.ts';
import { writeKubeconfigs } from '../cluster/kubeconfigs.ts';
import { isOutdated } from '../cluster/supervisor/component-files.ts';
import {
  removeComponent,
  type StartOptions,
  startComponents,
  suspendComponents,
} from '../cluster/supervisor/components.ts';
import { assertComponentsStable } from '../cluster/supervisor/stability.ts';
import { describeSettingOrigin } from '../cluster/supervisor/start-error.ts';
import { Issuer } from '../pki/issuer.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { PortInUseError } from '../support/error-classes.ts';
import { appendErrorMessage } from '../support/errors.ts';
import { hasNodeSpec } from '../support/real-nodes.ts';
import { KUBELING_VERSION } from '../support/version.ts';
import { placeSpecs, type ResolvedArtifacts } from './plan.ts';

const MAX_PORT_MOVES = 5;

export interface ComponentChanges {
  started: string[];
  removed: string[];
}

/**
 * Reconciles the cluster's components with `resolved`, and waits until all are ready. Only new, changed or stopped ones
 * are started. Create, start, apply and its rollback all use this. Call it inside `runExclusively`. With `keepRetired`,
 * components that are no longer in the settings are only stopped, and keep their data until `removeRetiredComponents`.
 */
export async function reconcileComponents(
  controlPlane: ControlPlane,
  resolved: ResolvedArtifacts,
  options: OperationOptions & Pick<StartOptions, 'after' | 'finalStage'> & { keepRetired?: boolean },
): Promise<ComponentChanges> {
  const { settings, releases, artifacts } = resolved;
  const started = new Set<string>();
  let reassignPorts: string[] = [];
  for (let moves = 0; ; moves++) {
    const specs = await placeSpecs(controlPlane, resolved, { ...options, reassignPorts });
    const retired = [...controlPlane.specs, ...(controlPlane.record.retired ?? [])].filter(
      (old) => !specs.some(({ name }) => name === old.name),
    );
    new Issuer(controlPlane.pki).ensure(
      Object.assign({}, ADMIN_CERTIFICATES, ...specs.map(({ certificates }) => certificates)),
    );
    controlPlane.updateRecord({ settings, releases, artifacts, specs, specsBuiltBy: KUBELING_VERSION, retired });
    const restart = specs.filter((spec) => isOutdated(controlPlane, spec)).map(({ name }) => name);
    try {
      for (const name of await startComponents(controlPlane, undefined, { ...options, restart })) started.add(name);
      await assertComponentsStable(controlPlane, [...started], options.signal);
    } catch (error) {
      if (!(error instanceof PortInUseError) || moves === MAX_PORT_MOVES) throw error;
      const { component, port } = error;
      if (settings.components[component]?.port === port) {
        const origin = describeSettingOrigin(controlPlane, `components.${component}.port`);
        throw appendErrorMessage(error, `Port ${port} comes from ${origin}. Free it, or choose another.`);
      }
      if (controlPlane.getSpec(component).node)
        throw appendErrorMessage(error, `Port ${port} is a hostPort of its node group. Free it, or choose another.`);
      reassignPorts = [component];
      continue;
    }
    // A killed command may have left a running node without its kubelet.
    if (hasNodeSpec(specs) && !specs.some(({ name, node }) => node && started.has(name)))
      await joinRealNodes(controlPlane, options.signal);
    if (options.keepRetired) await suspendComponents(controlPlane, retired, options.signal);
    else await removeRetiredComponents(controlPlane, options.signal);
    await writeKubeconfigs(controlPlane);
    return { started: [...started], removed: retired.map(({ name }) => name) };
  }
}

export async function removeRetiredComponents(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const { retired = [] } = controlPlane.record;
  if (retired.length === 0) return;
  await Promise.all(retired.map((spec) => removeComponent(controlPlane, spec, signal)));
  const kept = Object.entries(controlPlane.record.fingerprints).filter(([name]) => controlPlane.hasComponent(name));
  controlPlane.updateRecord({ retired: [], fingerprints: Object.fromEntries(kept) });
  if (hasNodeSpec(retired)) await joinRealNodes(controlPlane, signal);
}

const joinRealNodes = async (controlPlane: ControlPlane, signal: AbortSignal): Promise<void> =>
  (await import('../cluster/real-nodes/join.ts')).joinRealNodes(controlPlane, { signal });
