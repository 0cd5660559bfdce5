// The changes of a scenario, in the order in which one trial makes them.
import type { KubeObject } from '../../kube/objects.ts';
import { describeObject } from '../../kube/origin.ts';
import { getApiGroup } from '../../kube/resources.ts';
import { KubelingError } from '../../support/errors.ts';
import { isActivePod, isFailedNode, isNodePod } from '../placement/pods.ts';
import { describeIncompleteRollout } from '../waits/rollout.ts';
import { planEvictions, resolveBudget } from './budgets.ts';
import {
  buildCordonedNode,
  buildFailedNode,
  excludeDrainedNodes,
  getTargetNodeName,
  isReadyPod,
  toleratesCordon,
  toleratesFailure,
} from './objects.ts';
import { resizePool } from './pool.ts';
import { selectNodeNames } from './source.ts';
import type { Trial } from './trial.ts';
import type { BlockingBudget } from './types.ts';

export interface NodeTarget {
  selectors: string[];
  /** The matching nodes of the user's cluster. */
  names: Set<string>;
}

export interface Changes {
  drain: NodeTarget;
  fail: NodeTarget;
  manifests: KubeObject[];
  /** Schedules every movable pod again. */
  reschedules: boolean;
  resize?: { pool: KubeObject[]; count: number };
}

/** What only the steps can observe. */
export interface StepResults {
  blockingBudgets: BlockingBudget[];
  incompleteRollouts: string[];
}

const POD_CREATING_KINDS = new Set(['Pod', 'Deployment', 'ReplicaSet', 'StatefulSet', 'Job', 'ReplicationController']);
const ROLLOUT_KINDS = new Set(['Deployment', 'StatefulSet', 'DaemonSet']);

const hasRollout = ({ apiVersion, kind, spec }: KubeObject) =>
  getApiGroup(apiVersion) === 'apps' && ROLLOUT_KINDS.has(kind) && spec?.updateStrategy?.type !== 'OnDelete';

/** Returns the rollouts that are stuck. The pods that those have yet to create are not Pending, and may not fit. */
async function applyWorkloads(trial: Trial, manifests: KubeObject[]): Promise<string[]> {
  if (manifests.length === 0) return [];
  await trial.settle();
  // With a delay, the cluster would be idle in the middle of the rollout.
  const removeDelay = (object: KubeObject) =>
    hasRollout(object) ? { ...object, spec: { ...object.spec, minReadySeconds: 0 } } : object;
  const uids = new Set((await trial.applyObjects(manifests.map(removeDelay))).map(({ metadata }) => metadata.uid));
  return trial.state.workloads
    .filter((workload) => uids.has(workload.metadata.uid) && hasRollout(workload))
    .flatMap((workload) => {
      const format = (reason?: string) =>
        reason ? `The rollout of ${describeObject(workload)} is stuck: ${reason}` : [];
      try {
        return format(describeIncompleteRollout(workload));
      } catch (error) {
        if (!(error instanceof KubelingError)) throw error;
        return format(error.message);
      }
    });
}

/** Evicts in waves, each after the successors of the last one have been scheduled. */
async function drainNodes(trial: Trial, names: Set<string>): Promise<BlockingBudget[]> {
  for (const [name, node] of trial.nodes) if (names.has(name)) trial.putNode(buildCordonedNode(node));
  const { budgets: objects, pods } = trial.state;
  const budgets = objects.map((object) => resolveBudget(object, pods.filter(isActivePod)));
  const remaining = new Set(
    pods.filter((pod) => names.has(pod.spec.nodeName) && !isNodePod(pod)).map(({ metadata }) => metadata.uid),
  );
  if (budgets.length) await trial.settle();
  for (;;) {
    const activePods = trial.listActivePods();
    const isHealthy = (pod: KubeObject) => {
      const node = trial.nodes.get(pod.spec.nodeName);
      return !!node && !isFailedNode(node) && isReadyPod(pod);
    };
    const candidates = activePods.filter(({ metadata }) => remaining.has(metadata.uid));
    const { evicted, blocking } = planEvictions(candidates, budgets, new Set(activePods.filter(isHealthy)));
    if (evicted.length === 0) return blocking;
    // The node is drained in order to be removed, so a successor must find room on another.
    for (const pod of evicted) trial.evictPod(toleratesCordon(pod) ? excludeDrainedNodes(pod) : pod);
    await trial.settle();
  }
}

function failNodes(trial: Trial, names: Set<string>): void {
  for (const [name, node] of trial.nodes) if (names.has(name)) trial.putNode(buildFailedNode(node));
  for (const pod of trial.listActivePods()) {
    if (isNodePod(pod)) {
      if (!pod.spec.nodeName && names.has(getTargetNodeName(pod) ?? '')) trial.deletePod(pod);
    } else if (names.has(pod.spec.nodeName) && !toleratesFailure(pod)) trial.evictPod(pod);
  }
}

export async function runSteps(trial: Trial, changes: Changes): Promise<StepResults> {
  const { manifests, reschedules, resize } = changes;
  const { controlPlane, session } = trial.copy;
  const failedEarlier = [...trial.nodes.values()].filter(isFailedNode).map(({ metadata }) => metadata.name);
  failNodes(trial, new Set(failedEarlier));

  // DaemonSets and nodes come before the workloads that would fill those nodes.
  const comesFirst = manifests.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node');
  const { first = [], last = [] } = Object.groupBy(manifests, ({ kind }) =>
    comesFirst && !POD_CREATING_KINDS.has(kind) ? 'first' : 'last',
  );
  let incompleteRollouts = await applyWorkloads(trial, first);
  if (resize) resizePool(trial, resize.pool, resize.count);
  if (reschedules) for (const pod of trial.listActivePods()) if (trial.isMovable(pod)) trial.recreatePod(pod);
  if (resize || reschedules) {
    await trial.settle();
    // The new layout may have unblocked a DaemonSet's rollout.
    if (incompleteRollouts.length) incompleteRollouts = await applyWorkloads(trial, first);
  }
  incompleteRollouts.push(...(await applyWorkloads(trial, last)));

  const resolveNames = async ({ selectors, names }: NodeTarget) =>
    resize || manifests.length
      ? selectNodeNames(await controlPlane.getApiClient(), selectors, { signal: session.signal })
      : names;
  const [drained, failed] = [await resolveNames(changes.drain), await resolveNames(changes.fail)];
  const blockingBudgets = drained.size ? await drainNodes(trial, drained) : [];
  failNodes(trial, failed);
  await trial.settle();
  return { blockingBudgets, incompleteRollouts };
}
