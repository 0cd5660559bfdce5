import { ApiError } from '../../kube/api.ts';
import { deleteObjects } from '../../kube/apply.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { logIgnoredError, traceStep } from '../../support/debug.ts';
import { APISERVER } from '../../support/names.ts';
import { hasNodeSpec } from '../../support/real-nodes.ts';
import type { ControlPlane } from '../control-plane.ts';
import { runWithClusterTimeout } from '../timeout.ts';
import { computeFingerprint } from './component-files.ts';
import { type LaunchOptions, launchComponents } from './launch.ts';

/** For components with data. The others have nothing to save, and the apiserver would wait a minute for its watches. */
const GRACE_MS = 3000;
const CLEANUP_TIMEOUT_MS = 1000;

export interface StartOptions extends Partial<LaunchOptions> {
  /** Components to restart even if they are running. */
  restart?: string[];
  /** The caller joins the real nodes itself. Until then they run no kubelet. */
  defersJoin?: boolean;
}

/**
 * Starts the stopped components among these and their dependencies, each as soon as its dependencies are ready. Returns
 * the names of the started components.
 */
export function startComponents(
  controlPlane: ControlPlane,
  names?: string[],
  options: StartOptions = {},
): Promise<string[]> {
  return controlPlane.runExclusively(async () => {
    const specs = await selectSpecsToStart(
      controlPlane,
      names ?? controlPlane.specs.map(({ name }) => name),
      options.restart ?? [],
    );
    if (specs.length) await startSpecs(controlPlane, specs, options);
    return specs.map(({ name }) => name);
  }, options.signal);
}

async function selectSpecsToStart(
  controlPlane: ControlPlane,
  names: string[],
  restart: string[],
): Promise<ComponentSpec[]> {
  const running = await controlPlane.runtime.listRunning();
  const listWithDependencies = (name: string): string[] => [
    name,
    ...controlPlane.getSpec(name).needs.flatMap(listWithDependencies),
  ];
  const down = new Set(names.flatMap(listWithDependencies).filter((name) => !Object.hasOwn(running, name)));
  // When a dependency restarts, informers back off for up to 30 s, and keep a stale state meanwhile. A restart is faster.
  const hasStoppedDependency = (name: string) =>
    Object.hasOwn(running, name) && listWithDependencies(name).some((need) => down.has(need) || restart.includes(need));
  return controlPlane.specs.filter(
    ({ name }) => down.has(name) || hasStoppedDependency(name) || restart.includes(name),
  );
}

async function startSpecs(
  controlPlane: ControlPlane,
  specs: ComponentSpec[],
  { after = {}, defersJoin, ...options }: StartOptions,
): Promise<void> {
  const ranBefore = specs.filter(({ name }) => Object.hasOwn(controlPlane.record.fingerprints, name));
  await stopComponents(controlPlane, ranBefore);
  controlPlane.runtime.prepare?.(specs);
  // Written after the stop: a kill must never leave an old process with a new fingerprint.
  const fingerprints = Object.fromEntries(specs.map((spec) => [spec.name, computeFingerprint(controlPlane, spec)]));
  const stoppedComponents = controlPlane.record.stoppedComponents?.filter((name) => !Object.hasOwn(fingerprints, name));
  controlPlane.updateRecord({
    fingerprints: { ...controlPlane.record.fingerprints, ...fingerprints },
    stoppedComponents,
  });
  // Objects of earlier runs, such as a leader's Lease, must be deleted before any controller starts.
  const onApiserverServing = async (signal: AbortSignal) => {
    await Promise.all(ranBefore.map((spec) => deleteCleanupPaths(controlPlane, spec, signal)));
    await after[APISERVER]?.(signal);
  };
  const joinsNodes = !defersJoin && hasNodeSpec(specs);
  const joinHooks = joinsNodes ? (await import('../real-nodes/join.ts')).createJoinHooks(controlPlane, specs) : {};
  await launchComponents(controlPlane, specs, {
    ...options,
    after: { ...after, ...joinHooks, [APISERVER]: onApiserverServing },
  });
}

async function deleteCleanupPaths(
  controlPlane: ControlPlane,
  spec: ComponentSpec,
  signal?: AbortSignal,
): Promise<void> {
  const api = await controlPlane.getApiClient();
  const ignoreApiError = (error: unknown) => {
    // Already deleted, or denied by a user's webhook, which must not block a stop or start.
    if (!(error instanceof ApiError)) throw error;
  };
  await Promise.all(
    (spec.cleanupPaths ?? []).map((path) => api.delete(path, undefined, { signal }).catch(ignoreApiError)),
  );
}

/** Stops components concurrently, each after its dependents. */
export async function stopComponents(
  controlPlane: ControlPlane,
  specs: ComponentSpec[],
  graceMs?: number,
): Promise<void> {
  const stops = new Map<ComponentSpec, Promise<void>>();
  const stop = (spec: ComponentSpec): Promise<void> =>
    stops.getOrInsertComputed(spec, async ({ name, storesData }) => {
      await Promise.all(specs.filter(({ needs }) => needs.includes(name)).map(stop));
      await traceStep(`Stopping ${name}`, () =>
        controlPlane.runtime.stop(name, graceMs ?? (storesData ? GRACE_MS : 0)),
      );
    });
  await Promise.all(specs.map(stop));
}

/**
 * Stops every component. Their registrations are deleted first: a restarted apiserver would block on calls to a
 * component that is still down.
 */
export async function stopAllComponents(controlPlane: ControlPlane): Promise<void> {
  const specs = [...controlPlane.specs, ...(controlPlane.record.retired ?? [])];
  const isBase = ({ name }: ComponentSpec) =>
    name === APISERVER || controlPlane.getSpec(APISERVER).needs.includes(name);
  const [base, others] = [specs.filter(isBase), specs.filter((spec) => !isBase(spec))];
  markStopped(
    controlPlane,
    controlPlane.specs.map(({ name }) => name),
  );
  await stopComponents(controlPlane, others);
  const signal = AbortSignal.timeout(CLEANUP_TIMEOUT_MS);
  // If the apiserver is down or unresponsive, the next start deletes them.
  const deleteRegistrations = (spec: ComponentSpec) =>
    deleteCleanupPaths(controlPlane, spec, signal).catch(logIgnoredError(`Deleting the registrations of ${spec.name}`));
  await Promise.all(others.filter((spec) => spec.cleanupPaths).map(deleteRegistrations));
  await stopComponents(controlPlane, base);
}

/** Records that these components stop on request, which distinguishes them from components that crash. */
function markStopped(controlPlane: ControlPlane, names: string[]): void {
  const stoppedComponents = [...new Set([...(controlPlane.record.stoppedComponents ?? []), ...names])];
  try {
    controlPlane.updateRecord({ stoppedComponents });
  } catch (error) {
    // A full disk must not prevent a stop.
    logIgnoredError('Recording the stopped components')(error);
  }
}

export async function isApiUp(controlPlane: ControlPlane): Promise<boolean> {
  const running = await controlPlane.runtime.listRunning();
  return [APISERVER, ...controlPlane.getSpec(APISERVER).needs].every((name) => Object.hasOwn(running, name));
}

export function stopComponent(
  controlPlane: ControlPlane,
  name: string,
  { graceMs }: { graceMs?: number } = {},
): Promise<void> {
  return controlPlane.runExclusively(async () => {
    const spec = controlPlane.getSpec(name);
    markStopped(controlPlane, [name]);
    await stopComponents(controlPlane, [spec], graceMs);
    if (!spec.cleanupPaths?.length || !(await isApiUp(controlPlane))) return;
    await runWithClusterTimeout(`Deleting the registrations of ${name}`, controlPlane.settings, undefined, (signal) =>
      deleteCleanupPaths(controlPlane, spec, signal),
    );
  });
}

/** Stops components and deletes their registrations, but keeps their data and objects. The apiserver must be up. */
export async function suspendComponents(
  controlPlane: ControlPlane,
  specs: ComponentSpec[],
  signal: AbortSignal,
): Promise<void> {
  await stopComponents(controlPlane, specs);
  await Promise.all(specs.map((spec) => deleteCleanupPaths(controlPlane, spec, signal)));
}

/** Removes a component that is no longer in the settings, and its registrations. The apiserver must be up. */
export async function removeComponent(
  controlPlane: ControlPlane,
  spec: ComponentSpec,
  signal?: AbortSignal,
): Promise<void> {
  await controlPlane.runtime.remove(spec.name);
  await deleteCleanupPaths(controlPlane, spec, signal);
  if (spec.objects?.length) await deleteObjects(await controlPlane.getApiClient(), spec.objects, { signal });
}
