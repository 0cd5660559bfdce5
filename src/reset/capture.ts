import type { ControlPlane } from '../cluster/control-plane.ts';
import { formatCommand } from '../cluster/record.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { KubelingError } from '../support/errors.ts';
import { waitForQuiescence } from './barriers/quiescence.ts';
import { requireStore, toSavedState, withStore } from './store.ts';

export const BASELINE_TIMEOUT_MS = 15_000;
/** A cluster that is in use may never be idle. */
export const CHECKPOINT_TIMEOUT_MS = 2000;

/** Returns the cluster's state once it is idle, or after `timeoutMs` together with the work that is pending. */
export function captureState(
  controlPlane: ControlPlane,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<SavedState & { pendingWork: string[] }> {
  return controlPlane.runExclusively(async () => {
    requireStore(controlPlane);
    const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
    if (!running.has('etcd')) {
      const remedy = `Start it with: ${formatCommand(controlPlane.name, 'start cluster')}`;
      throw new KubelingError(
        `The state of ${controlPlane.name} cannot be read, since its etcd is not running. ${remedy}`,
      );
    }
    return withStore(controlPlane, { operation: 'Saving the state', signal }, async (session) => {
      // Half of the cluster's timeout remains for reading the state.
      const pendingWork = await waitForQuiescence(
        session,
        running,
        Math.min(timeoutMs, controlPlane.settings.timeout / 2),
      );
      if (pendingWork.length) await session.cache.refresh(session.etcd);
      return { ...toSavedState(session), pendingWork };
    });
  }, signal);
}

export const emitNotIdleWarning = (message: string): void =>
  process.emitWarning(message, { type: 'KubelingWarning', code: 'KUBELING_NOT_IDLE' });

export function warnOfPendingWork(subject: string, pendingWork: string[]): void {
  if (pendingWork.length === 0) return;
  emitNotIdleWarning(
    `${subject} was saved before the cluster was idle (${pendingWork.join('; ')}). That work continues after each restore.`,
  );
}
