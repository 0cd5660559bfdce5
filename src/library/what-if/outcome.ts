// Compares the states before and after a trial.
import type { KubeObject } from '../../kube/objects.ts';
import { matchesNodeSelector } from '../../simulator/checks/node-selector.ts';
import type { NodeSelector } from '../../simulator/objects.ts';
import { formatObjectName } from '../import/report.ts';
import { computePlacement } from '../placement/compute.ts';
import { getOwner, isActivePod, isFailedNode, isNodePod, listClaimNames } from '../placement/pods.ts';
import type { NodePlacement, Placement } from '../placement/types.ts';
import { formatWorkload, WorkloadIndex } from '../placement/workloads.ts';
import type { DetailedState } from './source.ts';
import type { StepResults } from './steps.ts';
import type { MovedPod, Outcome, Range, ReplicaLoss, Scenario, StrandedVolume } from './types.ts';

export interface Baseline {
  state: DetailedState;
  placement: Placement;
}

function findLosses({ state, placement }: Baseline, after: Placement): ReplicaLoss[] {
  const index = new WorkloadIndex(state.workloads);
  const nodeWorkloads = new Set(state.pods.filter(isNodePod).map((pod) => formatWorkload(index.getWorkload(pod))));
  const [earlier, later] = [placement, after].map(
    ({ workloads }) => new Map(workloads.map((workload) => [formatWorkload(workload), workload])),
  );
  return [...new Map([...(earlier ?? []), ...(later ?? [])])].flatMap(([key, { kind, namespace, name, desired }]) => {
    // A DaemonSet needs a pod only on the nodes that remain, and that pod would be Pending.
    if (kind === 'DaemonSet' || nodeWorkloads.has(key)) return [];
    const [before, placed] = [earlier?.get(key)?.placed ?? 0, later?.get(key)?.placed ?? 0];
    // A workload with a replica count is absent afterwards only if it was scaled to zero.
    const expected = desired === undefined ? before : later?.has(key) ? desired : 0;
    return placed < expected ? { kind, namespace, name, before, after: placed, desired: expected } : [];
  });
}

function findMovedPods(before: KubeObject[], after: KubeObject[]): MovedPod[] {
  const earlierNodes = new Map(before.map((pod) => [formatObjectName(pod), pod.spec.nodeName]));
  return after.flatMap((pod) => {
    const [from, to] = [earlierNodes.get(formatObjectName(pod)), pod.spec.nodeName];
    return from && to && from !== to
      ? { namespace: pod.metadata.namespace ?? '', name: pod.metadata.name, from, to }
      : [];
  });
}

/** Returns the volumes of Pending pods that no schedulable node can reach. */
function findStrandedVolumes({ nodes, pods, claims, volumes }: DetailedState): StrandedVolume[] {
  const schedulable = nodes
    .filter((node) => !isFailedNode(node) && !node.spec.unschedulable)
    .map(({ metadata: { name, labels = {} } }) => ({ name, labels }));
  const volumeNames = new Map(claims.map((claim) => [formatObjectName(claim), claim.spec.volumeName]));
  const affinities = new Map<string, NodeSelector | undefined>(
    volumes.map(({ metadata, spec }) => [metadata.name, spec.nodeAffinity?.required]),
  );
  return pods
    .filter((pod) => isActivePod(pod) && !pod.spec.nodeName)
    .flatMap((pod) =>
      listClaimNames(pod).flatMap((claim) => {
        const { namespace = '', name } = pod.metadata;
        const volume = volumeNames.get(`${namespace}/${claim}`);
        const affinity = affinities.get(volume);
        if (!affinity || schedulable.some((node) => matchesNodeSelector(affinity, node))) return [];
        const requirements = affinity.nodeSelectorTerms.flatMap(({ matchExpressions = [] }) => matchExpressions);
        const topology = [...new Set(requirements.flatMap(({ values = [] }) => values))];
        return { volume, namespace, claim, pod: name, topology };
      }),
    );
}

/** A pod with `spec.nodeName` bypasses the scheduler. */
function findOvercommittedNodes(before: Placement, after: Placement): string[] {
  const earlier = new Map(before.nodes.map((node) => [node.name, node]));
  const getExcess = (node: NodePlacement | undefined, resource: string) =>
    Math.max(0, (node?.requested[resource] ?? 0) - (node?.allocatable[resource] ?? 0));
  return after.nodes.flatMap((node) =>
    Object.keys(node.requested)
      .filter(
        (resource) =>
          node.state !== 'failed' && getExcess(node, resource) > getExcess(earlier.get(node.name), resource),
      )
      .map((resource) => `The pods on the node ${node.name} request more ${resource} than it has.`),
  );
}

function listAssumptions({ state, placement }: Baseline, after: Placement): string[] {
  const failed = new Set(after.nodes.filter(({ state }) => state === 'failed').map(({ name }) => name));
  const statefulCount = state.pods.filter(
    (pod) => isActivePod(pod) && failed.has(pod.spec.nodeName) && getOwner(pod)?.kind === 'StatefulSet',
  ).length;
  return [
    statefulCount > 0 &&
      `StatefulSet pods on failed nodes (${statefulCount}) are replaced only after you delete those nodes or taint them out-of-service.`,
    placement.pendingPods.length > 0 &&
      `Pods that were already Pending (${placement.pendingPods.length}) must fit too. Delete their workloads to ignore them.`,
  ].filter((note) => note !== false);
}

/** `shortfall` counts what does not fit, so that a search can tell whether more nodes help. */
export function computeOutcome(
  baseline: Baseline,
  state: DetailedState,
  results: StepResults,
): Outcome & { shortfall: number } {
  const after = computePlacement(state);
  const losses = findLosses(baseline, after);
  const problems = [...results.incompleteRollouts, ...findOvercommittedNodes(baseline.placement, after)];
  const { blockingBudgets } = results;
  const shortfall = [
    after.pendingPods.length + problems.length,
    ...losses.map((loss) => loss.desired - loss.after),
    ...blockingBudgets.map(({ pods }) => pods.length),
  ].reduce((sum, count) => sum + count);
  return {
    fits: shortfall === 0,
    shortfall,
    after,
    losses,
    movedPods: findMovedPods(baseline.state.pods, state.pods),
    blockingBudgets,
    strandedVolumes: findStrandedVolumes(state),
    problems,
    notes: listAssumptions(baseline, after),
  };
}

/** Returns the worst of `outcomes`, with the ranges over all of them. */
export function summarizeRounds(name: string, outcomes: (Outcome & { shortfall: number })[]): Scenario {
  const getRange = (values: number[]): Range => ({ min: Math.min(...values), max: Math.max(...values) });
  const [worst] = outcomes.toSorted(
    (left, right) =>
      right.shortfall - left.shortfall ||
      (right.pool?.fewestCount ?? 0) - (left.pool?.fewestCount ?? 0) ||
      right.after.total.nodesInUse - left.after.total.nodesInUse,
  );
  const { shortfall, ...outcome } = worst as (typeof outcomes)[number];
  const fewestCounts = outcomes.flatMap(({ pool }) => pool?.fewestCount ?? []);
  const rounds = {
    count: outcomes.length,
    fitCount: outcomes.filter(({ fits }) => fits).length,
    nodesInUse: getRange(outcomes.map(({ after }) => after.total.nodesInUse)),
    pendingPods: getRange(outcomes.map(({ after }) => after.pendingPods.length)),
    movedPods: getRange(outcomes.map(({ movedPods }) => movedPods.length)),
    fewestNodes: fewestCounts.length === outcomes.length ? getRange(fewestCounts) : undefined,
  };
  return { name, ...outcome, rounds };
}
