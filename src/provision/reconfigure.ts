import { isDeepStrictEqual } from 'node:util';
import { applyManifests } from '../cluster/apply-manifests.ts';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { createNodes, listSurplusNodes } from '../cluster/node-groups.ts';
import { assertClusterCreated } from '../cluster/open.ts';
import { formatCommand } from '../cluster/record.ts';
import { isApiUp } from '../cluster/supervisor/components.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import { countMinorSteps, getMinorVersion } from '../components/versions.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { KubeObject } from '../kube/objects.ts';
import { updateBaseline } from '../reset/update-baseline.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { appendErrorMessage, getErrorMessage, UsageError } from '../support/errors.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import { createAbortController } from '../support/wait.ts';
import { computeAppliedDigest, readSettingsManifests } from './manifests.ts';
import { type ResolvedArtifacts, resolveArtifacts } from './plan.ts';
import { type ComponentChanges, reconcileComponents, removeRetiredComponents } from './reconcile.ts';
import { type StartClusterOptions, startCluster } from './start-stop.ts';

/** Settings that keep the cluster's value when the config omits them: omitting a version must not cause an upgrade. */
const INHERITED = ['runtime', 'kubeVersion', 'source', 'host', 'kubeconfig', 'networking'] as const;

const IMMUTABLE_FIELDS: [field: string, read: (settings: Settings) => unknown, reason: string][] = [
  ['runtime', ({ runtime }) => runtime, 'its data lives in the old one'],
  ['host', ({ host }) => host, 'its workloads and data live on the old one'],
  ['kubeconfig', ({ kubeconfig }) => kubeconfig, 'its context is in the old file'],
  ['networking', ({ networking }) => networking, 'its services, nodes and pods hold addresses from the old ranges'],
  ['components.etcd.enabled', ({ components }) => components.etcd?.enabled ?? true, 'its data would be lost'],
];

export interface ApplyResult extends ComponentChanges {
  /** Whether nodes or manifests were reconciled. */
  populated: boolean;
  /** The names of the nodes that were removed, with their pods. */
  removedNodes: string[];
}

/** A config that never declared nodes does not change those from `scale node` or a snapshot. */
function managesNodes({ settings, specs }: ControlPlane['record'], requested: Settings): boolean {
  if (requested.components.simulator?.enabled === false) return false;
  return Boolean(requested.origins.nodes || settings.origins.nodes) || !specs.some(({ name }) => name === 'simulator');
}

/** The names of the nodes that `reconfigureCluster` would remove. Undefined if the API is down, so that they are unknown. */
export async function previewRemovedNodes(
  controlPlane: ControlPlane,
  requested: Settings,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  if (!managesNodes(controlPlane.record, requested)) return [];
  return (await isApiUp(controlPlane)) ? listSurplusNodes(controlPlane, requested.nodes, signal) : undefined;
}

/** Resolves what the cluster would run with new settings. Rejects changes that cannot be applied in place. */
export async function prepareChange(
  controlPlane: ControlPlane,
  requested: Settings,
  operationOptions: OperationOptions,
): Promise<ResolvedArtifacts> {
  assertClusterCreated(controlPlane.record);
  const inherited = INHERITED.filter((field) => !requested.origins[field]).map((field) => [
    field,
    controlPlane.settings[field],
  ]);
  const settings: Settings = JSON.parse(JSON.stringify({ ...requested, ...Object.fromEntries(inherited) }));
  const createError = (problem: string, reason: string) =>
    new UsageError(
      `${problem}: ${reason}.\nNothing was changed. To start afresh, first run: ${formatCommand(controlPlane.name, 'delete cluster')}`,
    );
  for (const [field, read, reason] of IMMUTABLE_FIELDS) {
    if (!isDeepStrictEqual(read(settings), read(controlPlane.settings)))
      throw createError(`${field} cannot change in an existing cluster`, reason);
  }
  const checkStep = (version: string) => {
    const step = countMinorSteps(controlPlane.kubeVersion, version);
    const problem = `Kubernetes cannot go from ${controlPlane.kubeVersion} to ${version}`;
    if (step < 0) throw createError(problem, 'an older release may not read what a newer one stored');
    if (step > 1)
      throw createError(
        problem,
        `it upgrades one minor at a time, so apply 1.${getMinorVersion(controlPlane.kubeVersion) + 1} first`,
      );
  };
  // Also checked before the download, so that an unsupported version is not fetched.
  if (settings.kubeVersion !== controlPlane.settings.kubeVersion) checkStep(settings.kubeVersion);
  const resolved = await resolveArtifacts(controlPlane, settings, operationOptions);
  checkStep(resolved.kubeVersion);
  return resolved;
}

/** Reconciles a cluster with new settings, keeping its data. If the components fail to start, it rolls back. */
export function reconfigureCluster(
  controlPlane: ControlPlane,
  requested: Settings,
  options: StartClusterOptions = {},
): Promise<ApplyResult> {
  const { signal = createAbortController().signal, onProgress } = options;
  const operationOptions = { signal, onProgress };
  return controlPlane.runExclusively(async () => {
    const resolved = await prepareChange(controlPlane, requested, operationOptions);
    const objects = await readSettingsManifests(resolved.settings);
    const applied = computeAppliedDigest(resolved.settings, objects);
    const old = controlPlane.record;
    let changes: ComponentChanges = { started: [], removed: [] };
    let removedNodes: string[] = [];
    const applyDeclared = async (declared: KubeObject[]) => {
      if (declared.length === 0) return [];
      return runWithClusterTimeout('Applying the manifests', controlPlane.settings, signal, (signal) =>
        applyManifests(controlPlane, declared, { signal }),
      );
    };
    const applyChange = async () => {
      changes = await reconcileComponents(controlPlane, resolved, { ...operationOptions, keepRetired: true });
      const realNodes = hasRealGroup(resolved.settings.nodes) && (await import('./real-nodes.ts'));
      if (realNodes) await realNodes.loadConfiguredImages(controlPlane, signal);
      const changesNodes = managesNodes(old, requested);
      if (changesNodes) await createNodes(controlPlane, signal, { createOnly: true });
      const stored = await applyDeclared([...controlPlane.specs.flatMap((spec) => spec.objects ?? []), ...objects]);
      // The steps that a rollback cannot undo come last. A changed group is one: a NoExecute taint evicts pods.
      if (changesNodes) {
        removedNodes = await createNodes(controlPlane, signal);
        // A changed group replaces its nodes' labels and taints, also those from the manifests.
        stored.push(...(await applyDeclared(objects.filter(({ kind }) => kind === 'Node'))));
      }
      await removeRetiredComponents(controlPlane, signal);
      if (realNodes && objects.length > 0) {
        await realNodes.waitForInitialPods(controlPlane, signal);
        await (await import('../reset/real-nodes.ts')).saveVolumes(controlPlane, signal);
      }
      return stored;
    };
    await ensureEtcdRunning(controlPlane, operationOptions);
    await updateBaseline(controlPlane, objects, applyChange, signal).catch(async (cause) => {
      const error = await rollBackSettings(controlPlane, old, cause, onProgress);
      if (removedNodes.length)
        appendErrorMessage(error, `These nodes were already removed: ${removedNodes.join(', ')}`);
      throw error;
    });
    controlPlane.updateRecord({ applied });
    return { ...changes, removedNodes, populated: applied !== old.applied || removedNodes.length > 0 };
  }, signal);
}

/** The baseline update reads etcd, which must therefore be running before the change. */
async function ensureEtcdRunning(controlPlane: ControlPlane, operationOptions: OperationOptions): Promise<void> {
  const isEtcdUp = async () =>
    !controlPlane.hasComponent('etcd') || Object.hasOwn(await controlPlane.runtime.listRunning(), 'etcd');
  if (await isEtcdUp()) return;
  await startCluster(controlPlane, operationOptions).catch(async (error) => {
    // The new settings may be the fix for whatever else failed.
    if (operationOptions.signal.aborted || !(await isEtcdUp())) throw error;
  });
}

async function rollBackSettings(
  controlPlane: ControlPlane,
  old: ControlPlane['record'],
  cause: unknown,
  onProgress: OperationOptions['onProgress'],
): Promise<Error> {
  // Not the caller's signal: the rollback must also run after Ctrl-C.
  const operationOptions = { signal: createAbortController().signal, onProgress };
  let outcome = 'The cluster runs with its earlier settings again.';
  try {
    controlPlane.updateRecord({ settings: old.settings, releases: old.releases, artifacts: old.artifacts });
    await reconcileComponents(
      controlPlane,
      await resolveArtifacts(controlPlane, old.settings, operationOptions),
      operationOptions,
    );
  } catch (error) {
    outcome = `Going back to the earlier settings failed too:\n${getErrorMessage(error)}`;
  }
  return appendErrorMessage(cause, outcome);
}
