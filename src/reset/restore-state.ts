// The steps before and after a RestoreOperation.

import { setTimeout as sleep } from 'node:timers/promises';
import { findLastAuditTimestamp } from '../cluster/audit-log.ts';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { readResetStatus, writeResetStatus } from '../cluster/reset-status.ts';
import { startComponents, stopComponents } from '../cluster/supervisor/components.ts';
import { getOwnIdentity } from '../process/identity.ts';
import { listRealNodeEntries } from '../snapshot/real-nodes.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { logDebug, logIgnoredError } from '../support/debug.ts';
import { UsageError } from '../support/errors.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import { findStalledComponents } from './barriers/liveness.ts';
import { type KubeconfigEdit, removeDiscoveryCache, restoreKubeconfig } from './client-state.ts';
import { STATEFUL_COMPONENTS } from './component-memory.ts';
import { RestoreOperation } from './restore-operation.ts';
import { getStateStore, type StoreSession, withStore } from './store.ts';

/** The history that stays for paginated lists and resumed watches. Older revisions cost etcd memory and range time. */
const RETAINED_REVISIONS = 1000;
const SLOW_RESTORE_MS = 200;

type RestorableState = SavedState & { kubeconfigEdit?: KubeconfigEdit };

/** Puts a cluster in a saved state, with every component running and synced. Call it under `runExclusively`. */
export async function restoreState(
  controlPlane: ControlPlane,
  saved: RestorableState,
  signal?: AbortSignal,
): Promise<void> {
  const restore = () => restoreDespiteStalls(controlPlane, saved, signal);
  const isForeign = saved.origin.clusterId !== controlPlane.id;
  if (hasRealGroup(controlPlane.settings.nodes))
    return (await import('./real-nodes.ts')).restoreWithRealNodes(controlPlane, saved, restore, signal);
  // Their pods would be Running, with neither a kubelet nor the simulator behind them.
  if (isForeign && listRealNodeEntries(saved).length > 0)
    throw new UsageError(
      `The state has real nodes, and the cluster ${controlPlane.name} has none. Create it with --real-nodes.`,
    );
  return restore();
}

/** Probes the components during the restore. If some are stalled, it aborts the restore, stops them and starts again. */
async function restoreDespiteStalls(
  controlPlane: ControlPlane,
  saved: RestorableState,
  signal?: AbortSignal,
): Promise<void> {
  const running = await prepareComponents(controlPlane, [], signal);
  const controller = new AbortController();
  const probe = async (names: Set<string>): Promise<string[]> => {
    const stalled = await findStalledComponents(controlPlane, names, signal);
    if (stalled.length) controller.abort();
    return stalled;
  };
  // The wait for idle components detects a stall of the others.
  const probed = running.difference(new Set(STATEFUL_COMPONENTS));
  // Every restore waits for these, so only a slow one needs to probe them.
  const awaited = new Set([...probed].filter((name) => name === 'etcd' || controlPlane.getSpec(name).resync));
  const restoreSignal = AbortSignal.any([controller.signal, ...(signal ? [signal] : [])]);
  const restoring = restoreObjects(controlPlane, saved, running, restoreSignal);
  const isSlow = Promise.race([
    Promise.allSettled([restoring]).then(() => false),
    sleep(SLOW_RESTORE_MS, true, { ref: false }),
  ]);
  const probing = Promise.all([probe(probed.difference(awaited)), isSlow.then((slow) => (slow ? probe(awaited) : []))]);
  await Promise.allSettled([probing, restoring]);
  const stalled = (await probing).flat();
  if (stalled.length === 0) return restoring;
  logDebug(`restore: restarting ${stalled.join(', ')}: no response`);
  await restoreObjects(controlPlane, saved, await prepareComponents(controlPlane, stalled, signal), signal);
}

async function restoreObjects(
  controlPlane: ControlPlane,
  saved: RestorableState,
  running: Set<string>,
  signal?: AbortSignal,
): Promise<void> {
  const { directory } = controlPlane;
  const previous = readResetStatus(directory);
  const status = { ...previous, isIncomplete: true, writer: undefined };
  writeResetStatus(directory, { ...status, writer: getOwnIdentity() });
  try {
    await withStore(controlPlane, { operation: 'Restoring the state', signal }, async (session) => {
      const verifiedTime = await new RestoreOperation(session, saved, running).run(previous);
      // Unconditionally: a test may delete a CRD after kubectl cached it, which leaves no difference.
      await Promise.all([removeDiscoveryCache(controlPlane), restoreKubeconfig(controlPlane, saved.kubeconfigEdit)]);
      Object.assign(status, {
        compactedRevision: await compactHistory(session, status.compactedRevision),
        lastAuditTimestamp: (await findLastAuditTimestamp(controlPlane)) ?? status.lastAuditTimestamp,
        isIncomplete: false,
        verifiedRevision: session.cache.revision,
        resetRevision: session.cache.revision,
        verifiedTime,
      });
    });
  } finally {
    writeResetStatus(directory, status);
  }
}

/** Stops the `stalled` components, makes sure that etcd runs, and returns the names of the running components. */
async function prepareComponents(
  controlPlane: ControlPlane,
  stalled: string[],
  signal?: AbortSignal,
): Promise<Set<string>> {
  const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
  const isDown = (name: string): boolean => stalled.includes(name) || !running.has(name);
  const isAffected = (name: string): boolean => isDown(name) || controlPlane.getSpec(name).needs.some(isAffected);
  // A component whose dependency is down has informers in back-off, and would miss the restore.
  const specs = controlPlane.specs.filter(({ name }) => running.has(name) && isAffected(name));
  await stopComponents(controlPlane, specs);
  for (const { name } of specs) running.delete(name);
  // The others start after the first pass, because an object such as a broken webhook can make their start fail.
  if (!running.has('etcd')) await startComponents(controlPlane, ['etcd'], { signal });
  return running.add('etcd');
}

/** Returns the revision up to which the history is now compacted. */
async function compactHistory({ controlPlane, etcd, cache }: StoreSession, compactedRevision = 0): Promise<number> {
  const revision = cache.revision - RETAINED_REVISIONS;
  if (revision - compactedRevision < RETAINED_REVISIONS) return compactedRevision;
  // It fails if the apiserver's own compactor has passed that revision.
  await etcd.compact(revision).catch(logIgnoredError('compacting etcd'));
  // A later restore reads the sample, so this one need not wait.
  void getStateStore(controlPlane)
    .apiserverHeap.scrapeSample(controlPlane)
    .catch(logIgnoredError('scraping the heap size'));
  return revision;
}
