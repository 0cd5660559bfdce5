import type { ControlPlane } from '../cluster/control-plane.ts';
import type { KubeObject } from '../kube/objects.ts';
import { rebaseState } from '../snapshot/rebase.ts';
import { readBaseline, writeBaseline } from './baseline.ts';
import { BASELINE_TIMEOUT_MS, CHECKPOINT_TIMEOUT_MS, captureState, warnOfPendingWork } from './capture.ts';
import { readDeferredChange, writeDeferredChange } from './deferred-change.ts';
import { getComponentIdentities, hasStore } from './store.ts';

/**
 * Runs a change of a running cluster's settings, and adds its effects to the baseline. `manifests` are those of the new
 * settings, and `change` returns the declared objects as the apiserver stored them.
 */
export function updateBaseline(
  controlPlane: ControlPlane,
  manifests: KubeObject[],
  change: () => Promise<KubeObject[]>,
  signal?: AbortSignal,
): Promise<void> {
  return controlPlane.runExclusively(async () => {
    if (!hasStore(controlPlane)) return void (await change());
    const baseline = await readBaseline(controlPlane);
    const before = await captureState(controlPlane, CHECKPOINT_TIMEOUT_MS, signal);
    const declared = new Set((await change()).map(({ metadata }) => metadata.uid));
    const after = await captureState(controlPlane, BASELINE_TIMEOUT_MS, signal);
    warnOfPendingWork('The state that reset returns to', after.pendingWork);
    const declaresNodes = !!controlPlane.settings.origins.nodes;
    const { entries, hasEditedObjects } = rebaseState({
      baseline: baseline.entries,
      before: before.entries,
      after: after.entries,
      declared,
      declaresNodes,
      components: getComponentIdentities(controlPlane),
    });
    if (hasEditedObjects || readDeferredChange(controlPlane))
      writeDeferredChange(controlPlane, { manifests, declaresNodes });
    // The old revision stays: the objects may have been deleted at any time since the old baseline was saved.
    writeBaseline(controlPlane, { origin: { ...after.origin, revision: baseline.origin.revision }, entries });
  }, signal);
}
