import type { ControlPlane } from '../cluster/control-plane.ts';
import { appendJournalEntry } from '../cluster/journal.ts';
import { readResetStatus, writeResetStatus } from '../cluster/reset-status.ts';
import { detectStaleClient } from '../cluster/stale-clients.ts';
import { applyObjects } from '../kube/apply.ts';
import { describeExternalChanges, isControlPlaneChange } from '../snapshot/authorship.ts';
import { assertSnapshotCompatible } from '../snapshot/compatibility.ts';
import { diffRestorableObjects } from '../snapshot/difference.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { indentLines, KubelingError, UsageError } from '../support/errors.ts';
import { hasNodeSpec } from '../support/real-nodes.ts';
import { findStalledComponents } from './barriers/liveness.ts';
import { readBaseline, writeBaseline } from './baseline.ts';
import { BASELINE_TIMEOUT_MS, CHECKPOINT_TIMEOUT_MS, captureState, warnOfPendingWork } from './capture.ts';
import { captureKubeconfigEdit, type KubeconfigEdit } from './client-state.ts';
import { applyDeferredChange } from './deferred-change.ts';
import { restoreState } from './restore-state.ts';
import { getStateStore, hasStore, requireStore, withStore } from './store.ts';

/** A cluster's state at one moment, in memory. It can be restored any number of times. */
export interface Checkpoint extends Readonly<SavedState> {
  /** What the control plane was still doing, such as `kube-scheduler: 3 pods are queued`. Empty if it was idle. */
  readonly pendingWork: readonly string[];
  /** @internal */
  readonly kubeconfigEdit?: KubeconfigEdit;
}

export interface RestoreOptions {
  signal?: AbortSignal;
}

/** Waits until the control plane is idle, and makes the current state the one that reset returns to. */
export async function saveBaseline(controlPlane: ControlPlane, signal?: AbortSignal): Promise<void> {
  if (!hasStore(controlPlane)) return;
  const state = await captureState(controlPlane, BASELINE_TIMEOUT_MS, signal);
  warnOfPendingWork('The state that reset returns to', state.pendingWork);
  if (hasNodeSpec(controlPlane.specs)) await (await import('./real-nodes.ts')).saveVolumes(controlPlane, signal);
  writeBaseline(controlPlane, state);
  const { revision } = state.origin;
  writeResetStatus(controlPlane.directory, { ...readResetStatus(controlPlane.directory), verifiedRevision: revision });
  await withStore(controlPlane, { operation: 'Watching etcd', signal }, async ({ etcd }) => {
    for (const tracker of getStateStore(controlPlane).writeTrackers) tracker.startWatch(etcd.channel, revision);
  });
}

export async function createCheckpoint(
  controlPlane: ControlPlane,
  { signal }: RestoreOptions = {},
): Promise<Checkpoint> {
  const state = await captureState(controlPlane, CHECKPOINT_TIMEOUT_MS, signal);
  warnOfPendingWork('A checkpoint or snapshot', state.pendingWork);
  return { ...state, kubeconfigEdit: await captureKubeconfigEdit(controlPlane) };
}

/** A failed hook must not prevent the restore, so its error is thrown afterwards. */
async function runAfterResetHooks(
  controlPlane: ControlPlane,
  work: () => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  requireStore(controlPlane);
  const [hooks] = await Promise.allSettled([controlPlane.runResetHooks()]);
  await controlPlane.runExclusively(
    () => work().then(() => appendJournalEntry(controlPlane.directory, { type: 'reset' })),
    signal,
  );
  if (hooks.status === 'rejected') throw hooks.reason;
}

export function resetCluster(controlPlane: ControlPlane, { signal }: RestoreOptions = {}): Promise<void> {
  const work = async (): Promise<void> => {
    await restoreState(controlPlane, await readBaseline(controlPlane), signal);
    await applyDeferredChange(controlPlane, () => saveBaseline(controlPlane, signal), signal);
  };
  return runAfterResetHooks(controlPlane, work, signal);
}

export async function restoreCheckpoint(
  controlPlane: ControlPlane,
  saved: SavedState,
  { signal, description = 'The checkpoint' }: RestoreOptions & { description?: string } = {},
): Promise<void> {
  if (!(saved?.entries instanceof Map)) {
    throw new UsageError('restore takes the result of `await cluster.checkpoint()`. For a file, use restoreSnapshot.');
  }
  const { kubeVersion, settings } = controlPlane;
  assertSnapshotCompatible(description, saved.origin, { kubeVersion, ...settings.networking });
  const work = async (): Promise<void> => {
    await restoreState(controlPlane, saved, signal);
    // The state may be from a time or a cluster without some of the current components.
    const objects = controlPlane.specs.flatMap((spec) => spec.objects ?? []);
    if (objects.length) await applyObjects(await controlPlane.getApiClient(), objects, { signal });
  };
  await runAfterResetHooks(controlPlane, work, signal);
}

/** Throws unless every component responds, and no external client has changed an object since the last reset. */
export async function assertClusterClean(controlPlane: ControlPlane, signal?: AbortSignal): Promise<void> {
  const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
  const stopped = controlPlane.specs.find(({ name }) => !running.has(name));
  if (stopped) throw new KubelingError(`Component "${stopped.name}" is not running.`);
  const [stalled] = await findStalledComponents(controlPlane, running, signal);
  if (stalled) throw new KubelingError(`Component "${stalled}" does not respond.`);
  const staleClient = await detectStaleClient(controlPlane);
  if (staleClient) throw staleClient;
  const { entries } = await readBaseline(controlPlane);
  await withStore(controlPlane, { operation: 'Verifying the state', signal }, async ({ etcd, cache, components }) => {
    await cache.refresh(etcd);
    const changes = diffRestorableObjects(entries, cache.entries, components).filter(
      (change) => !isControlPlaneChange(change, entries, components),
    );
    if (changes.length === 0) return advanceResetRevision(controlPlane, cache.revision);
    const details = indentLines(describeExternalChanges(changes, components));
    throw new KubelingError(`A client changed the cluster ${controlPlane.name} after its reset.\n${details}`);
  });
}

/** While a cluster is idle, the apiserver compacts the history from which `waitForDeletion` detects a misspelt name. */
function advanceResetRevision({ directory }: ControlPlane, resetRevision: number): void {
  const status = readResetStatus(directory);
  if (status.resetRevision !== resetRevision) writeResetStatus(directory, { ...status, resetRevision });
}
