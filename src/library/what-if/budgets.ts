// Decides evictions as the apiserver does (pkg/registry/core/pod/storage/eviction.go), with the status that
// pkg/controller/disruption would compute. A drain then needs no controller between its waves.
import type { KubeObject } from '../../kube/objects.ts';
import { findCondition } from '../../kube/status.ts';
import { matchesNodeSelector } from '../../simulator/checks/node-selector.ts';
import type { BlockingBudget } from './types.ts';

export interface Budget {
  object: KubeObject;
  desiredHealthy: number;
}

function matchesBudget({ apiVersion, metadata, spec }: KubeObject, pod: KubeObject): boolean {
  if (!spec.selector || metadata.namespace !== pod.metadata.namespace) return false;
  const { matchLabels = {}, matchExpressions = [] } = spec.selector;
  const requirements = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions,
  ];
  if (requirements.length === 0) return apiVersion === 'policy/v1';
  const selector = { nodeSelectorTerms: [{ matchExpressions: requirements }] };
  return matchesNodeSelector(selector, { name: '', labels: pod.metadata.labels ?? {} });
}

/** `pods` are the cluster's active pods before the first eviction. */
export function resolveBudget(object: KubeObject, pods: KubeObject[]): Budget {
  const { spec, status = {} } = object;
  // The controller does not count the pods of an owner that an import left out.
  const expectedCount = Math.max(status.expectedPods ?? 0, pods.filter((pod) => matchesBudget(object, pod)).length);
  const toCount = (value: number | string) =>
    typeof value === 'number' ? value : Math.ceil((Number.parseInt(value, 10) * expectedCount) / 100);
  const { minAvailable, maxUnavailable } = spec;
  const allowsNone =
    findCondition(status, 'DisruptionAllowed')?.reason === 'SyncFailed' ||
    (minAvailable ?? maxUnavailable) === undefined;
  if (allowsNone) return { object, desiredHealthy: expectedCount };
  const desiredHealthy = maxUnavailable === undefined ? toCount(minAvailable) : expectedCount - toCount(maxUnavailable);
  return { object, desiredHealthy: Math.max(0, desiredHealthy) };
}

/** Returns the `candidates` that may be evicted at once, and the budgets that block the others. */
export function planEvictions(
  candidates: KubeObject[],
  budgets: Budget[],
  healthyPods: Set<KubeObject>,
): { evicted: KubeObject[]; blocking: BlockingBudget[] } {
  const healthyCounts = new Map<Budget, number>();
  const countHealthy = ({ object }: Budget) => [...healthyPods].filter((pod) => matchesBudget(object, pod)).length;
  const blocking = new Map<Budget, BlockingBudget>();
  const evicted = candidates.filter((pod) => {
    const isHealthy = healthyPods.has(pod);
    const matching = budgets.filter(({ object }) => matchesBudget(object, pod));
    const [budget] = matching;
    if (!budget || (!isHealthy && pod.status.phase === 'Pending')) return true;
    const block = (each: Budget, reason: string) => {
      const { namespace = '', name } = each.object.metadata;
      blocking.getOrInsert(each, { namespace, name, pods: [], reason }).pods.push(pod.metadata.name);
    };
    if (matching.length > 1) {
      for (const each of matching) block(each, 'a pod that more than one budget selects cannot be evicted');
      return false;
    }
    const { desiredHealthy, object } = budget;
    const healthyCount = healthyCounts.getOrInsertComputed(budget, countHealthy);
    const ignoresBudget =
      object.spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' ||
      (desiredHealthy > 0 && healthyCount >= desiredHealthy);
    if (!isHealthy && ignoresBudget) return true;
    if (healthyCount > desiredHealthy) {
      healthyCounts.set(budget, healthyCount - 1);
      return true;
    }
    block(budget, `it needs ${desiredHealthy} healthy pods and has ${healthyCount}`);
    return false;
  });
  return { evicted, blocking: [...blocking.values()] };
}
