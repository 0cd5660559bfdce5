// The decision of one sync of a pod, as a pure function.

import { isFinished } from '../kube/status.ts';
import { EVICT_AFTER_ANNOTATION, findToleration, UNREACHABLE_TAINT } from '../support/simulation.ts';
import type { Failure } from './checks/admission.ts';
import type { PodStatus } from './objects.ts';
import { addWarning, type PodContext } from './pod-context.ts';
import { computeNextStatus, computeRejectedStatus, computeUnreachableStatus, hasStatusChanged } from './pod-status.ts';

/** How long the eviction controller has before the simulator evicts in its place. A taint's time has whole seconds. */
const EVICTION_MARGIN_MS = 2000;

export interface PodPlan {
  /** The status to write, if it has changed. */
  status?: PodStatus;
  /** `complete` ends a graceful deletion, and `evict` begins one. */
  deletion?: 'complete' | 'evict';
}

export interface NodeState {
  isFailed: boolean;
  /** When the node got the `unreachable` taint with the effect NoExecute. */
  unreachableSince: string | undefined;
}

export function planPodSync(context: PodContext, node: NodeState, rejection?: Failure): PodPlan {
  const { pod, clock } = context;
  const createPlan = (status: PodStatus, deletion?: PodPlan['deletion']) => ({
    status: hasStatusChanged(pod.status, status) ? status : undefined,
    deletion,
  });
  if (node.isFailed) {
    const status = computeUnreachableStatus(pod, clock);
    return isEvictionOverdue(context, node)
      ? createPlan(addDisruptionTarget(status, context), 'evict')
      : createPlan(status);
  }
  if (rejection) {
    addWarning(context, rejection);
    return createPlan(computeRejectedStatus(pod, rejection, clock));
  }
  const deletion = pod.metadata.deletionGracePeriodSeconds ? 'complete' : undefined;
  if (isFinished(pod.status)) return { deletion };
  if (pod.metadata.deletionTimestamp && !hasStopDelayElapsed(context)) return {};
  return createPlan(computeNextStatus(context), deletion);
}

function hasStopDelayElapsed({ pod: { metadata }, script, clock }: PodContext): boolean {
  const gracePeriodMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  // The deletion timestamp is the end of the grace period.
  const requestTime = new Date(Date.parse(`${metadata.deletionTimestamp}`) - gracePeriodMs).toISOString();
  return clock.hasElapsed(requestTime, Math.min(script.podScript.stopDelay ?? 0, gracePeriodMs));
}

/**
 * The eviction controller never moves a scheduled eviction to an earlier time (pkg/controller/tainteviction,
 * `processPodOnNode`). If it saw the taint before `failNode` shortened the toleration, it would wait 5 minutes.
 */
function isEvictionOverdue({ pod: { metadata, spec }, clock }: PodContext, { unreachableSince }: NodeState): boolean {
  if (!unreachableSince || metadata.deletionTimestamp || !metadata.annotations?.[EVICT_AFTER_ANNOTATION]) return false;
  const seconds = findToleration(spec.tolerations, { key: UNREACHABLE_TAINT, effect: 'NoExecute' })?.tolerationSeconds;
  return seconds !== undefined && clock.hasElapsed(unreachableSince, seconds * 1000 + EVICTION_MARGIN_MS);
}

function addDisruptionTarget(status: PodStatus, { clock }: PodContext): PodStatus {
  const condition = {
    type: 'DisruptionTarget',
    status: 'True',
    reason: 'DeletionByTaintManager',
    message: 'Taint manager: deleting due to NoExecute taint',
    lastTransitionTime: clock.timestamp,
  };
  return {
    ...status,
    conditions: [...(status.conditions ?? []).filter(({ type }) => type !== condition.type), condition],
  };
}
