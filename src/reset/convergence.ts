// Decides the next step of a restore from the difference that remains after a pass.

/** Maximum passes that revert control-plane writes. If they recur after that, their writer is restarted. */
const MAX_REVERT_PASSES = 3;
/** Maximum passes that revert only Events. */
const MAX_EVENT_PASSES = 20;
/** The restore fails if an external client still writes this long after its first write. */
const EXTERNAL_WRITE_TIMEOUT_MS = 3000;

export interface ConvergenceState {
  /** Set if an external client wrote during the last pass: the time since the first such write. */
  externalWriteMs?: number;
  /** The control plane changed objects other than Events. */
  hasObjectChanges: boolean;
  /** Some of those objects are derived by the apiserver, such as IPAddresses. */
  hasApiserverChanges: boolean;
  hasEventChanges: boolean;
  /** A component is still busy with the earlier state, or remembers it. */
  hasStaleComponents: boolean;
  /** The controllers started on the saved state, and no object was reverted since. */
  areControllersRestarted: boolean;
  passCounts: Record<RevertAction, number>;
}

export type RevertAction = 'revert-objects' | 'revert-apiserver-objects' | 'revert-events';
export type ConvergenceAction = RevertAction | 'revert-external-writes' | 'restart' | 'fail' | 'finish';

export function decideNextAction(state: ConvergenceState): ConvergenceAction {
  const { externalWriteMs, areControllersRestarted, passCounts } = state;
  if (externalWriteMs !== undefined)
    return externalWriteMs > EXTERNAL_WRITE_TIMEOUT_MS ? 'fail' : 'revert-external-writes';
  if (state.hasStaleComponents) return 'restart';
  if (state.hasObjectChanges && !areControllersRestarted)
    return passCounts['revert-objects'] < MAX_REVERT_PASSES ? 'revert-objects' : 'restart';
  // From here on, a changed object is the reconciliation of the saved state by controllers that know no other state.
  // The apiserver was not restarted, but it derives its objects from informers, which each pass waits for.
  if (state.hasApiserverChanges && passCounts['revert-apiserver-objects'] < MAX_REVERT_PASSES)
    return 'revert-apiserver-objects';
  if (state.hasObjectChanges || !state.hasEventChanges) return 'finish';
  if (passCounts['revert-events'] < MAX_EVENT_PASSES) return 'revert-events';
  return areControllersRestarted ? 'finish' : 'restart';
}
