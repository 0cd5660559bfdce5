// Resizes a pool of nodes, and searches for its smallest size.
import type { KubeObject } from '../../kube/objects.ts';
import { encodeJson } from '../../snapshot/stored-object.ts';
import { buildStorageKey } from '../import/select.ts';
import { getOwner, getZone, isActivePod, isFailedNode, isNodePod } from '../placement/pods.ts';
import { buildAddedNode, getTargetNodeName } from './objects.ts';
import type { DetailedState } from './source.ts';
import type { Trial } from './trial.ts';

/** The largest cluster that Kubernetes supports. */
const MAX_POOL_SIZE = 5000;

const isSchedulable = (node: KubeObject) => !isFailedNode(node) && !node.spec.unschedulable;

/**
 * Orders a pool so that each prefix is balanced across zones. The nodes that the scenario removes later come first, or
 * a smaller pool would escape the failure. Then come those that cannot be emptied, and then the fullest.
 */
export function orderPool(state: DetailedState, pool: Set<string>, removedLater: Set<string>): KubeObject[] {
  const podsByNode = Map.groupBy(state.pods.filter(isActivePod), ({ spec }) => spec.nodeName);
  const volumeTerms = state.volumes.flatMap(({ spec }) => spec.nodeAffinity?.required?.nodeSelectorTerms ?? []);
  const volumeHosts = new Set(
    volumeTerms.flatMap(({ matchExpressions = [] }) => matchExpressions.flatMap(({ values = [] }) => values)),
  );
  const getRank = ({ metadata: { name, labels } }: KubeObject) => {
    const pods = podsByNode.get(name) ?? [];
    const isPinned = volumeHosts.has(labels?.['kubernetes.io/hostname']) || pods.some((pod) => !getOwner(pod));
    return (removedLater.has(name) ? 2e6 : 0) + (isPinned ? 1e6 : 0) + pods.length;
  };
  const members = state.nodes.filter(({ metadata }) => pool.has(metadata.name));
  const ranked = members.filter(isSchedulable).sort((left, right) => getRank(right) - getRank(left));
  const interleaved = [...Map.groupBy(ranked, getZone).values()]
    .flatMap((nodes) => nodes.map((node, index) => ({ node, index })))
    .sort((left, right) => left.index - right.index);
  return [...interleaved.map(({ node }) => node), ...members.filter((node) => !isSchedulable(node))];
}

/** Keeps the first `count` nodes of `pool`, and adds copies of them in turn if it has fewer. */
export function resizePool(trial: Trial, pool: KubeObject[], count: number): void {
  const { pods, csiNodes } = trial.state;
  const podsByNode = Map.groupBy(trial.listActivePods(), (pod) =>
    isNodePod(pod) ? getTargetNodeName(pod) : pod.spec.nodeName,
  );
  const removed = new Set(pool.slice(count).map(({ metadata }) => metadata.name));
  for (const pod of pods) if (removed.has(pod.spec.nodeName) && !isActivePod(pod)) trial.deletePod(pod);
  for (const { metadata } of pool) {
    const nodePods = podsByNode.get(metadata.name) ?? [];
    if (removed.has(metadata.name)) {
      trial.deleteNode(metadata.name);
      for (const pod of nodePods) trial.evictPod(pod);
    } else if (nodePods.some(({ spec }) => !spec.nodeName)) {
      // A DaemonSet's pod is Pending here, and gets its resources first.
      for (const pod of nodePods) if (trial.isMovable(pod)) trial.recreatePod(pod);
    }
  }
  const templates = pool.filter(isSchedulable);
  for (let index = 0; index < count - pool.length; index++) {
    const template = templates[index % templates.length] as KubeObject;
    const { name } = template.metadata;
    const added = buildAddedNode(template, `added-${index}`, {
      nodePods: (podsByNode.get(name) ?? []).filter(isNodePod),
      csiNode: csiNodes.find(({ metadata }) => metadata.name === name),
    });
    trial.putNode(added.node);
    if (added.csiNode) trial.copy.stage(buildStorageKey('csinodes', added.csiNode), encodeJson(added.csiNode));
    for (const pod of added.pods) trial.putPod(pod);
  }
}

export interface SearchBounds {
  currentCount: number;
  /** The least growth that adds a node to every zone. With 0 the pool cannot grow. */
  minGrowth: number;
}

export const getSearchBounds = (pool: KubeObject[]): SearchBounds => ({
  currentCount: pool.length,
  minGrowth: new Set(pool.filter(isSchedulable).map(getZone)).size,
});

/**
 * Returns the smallest count whose trial has no shortfall, with that trial's result. If growing the pool stops reducing
 * the shortfall, it returns no count, and the result of the current one.
 */
export async function searchFewestNodes<Result extends { shortfall: number }>(
  { currentCount, minGrowth }: SearchBounds,
  runTrial: (count: number) => Promise<Result>,
): Promise<{ count?: number; result: Result }> {
  const current = await runTrial(currentCount);
  let [tooFew, count, result] = [-1, currentCount, current];
  while (result.shortfall > 0) {
    const nextCount = Math.min(count + Math.max(count, minGrowth), MAX_POOL_SIZE);
    const next = minGrowth > 0 && nextCount > count ? await runTrial(nextCount) : result;
    if (next.shortfall >= result.shortfall) return { result: current };
    [tooFew, count, result] = [count, nextCount, next];
  }
  while (count - tooFew > 1) {
    const middle = Math.floor((tooFew + count) / 2);
    const next = await runTrial(middle);
    if (next.shortfall > 0) tooFew = middle;
    else [count, result] = [middle, next];
  }
  return { count, result };
}
