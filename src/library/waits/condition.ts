import type { KubeObject } from '../../kube/objects.ts';

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

/** Returns why the condition `type` does not have `expectedStatus` for the object's current generation, or undefined. */
export function describeUnmetCondition(
  { metadata: { generation }, status }: KubeObject,
  type: string,
  expectedStatus: string,
): string | undefined {
  const conditions: Condition[] = status?.conditions ?? [];
  // kubectl wait ignores case too.
  const condition = conditions.find((each) => each.type?.toLowerCase() === type.toLowerCase());
  if (!condition) {
    const others = conditions.length ? `; it has ${conditions.map((each) => each.type).join(', ')}` : '';
    return `it has no condition ${type}${others}`;
  }
  const observedGeneration = condition.observedGeneration ?? status.observedGeneration;
  if (observedGeneration < (generation ?? 0))
    return `${condition.type} describes generation ${observedGeneration}, and the object is at generation ${generation}`;
  if (String(condition.status).toLowerCase() === expectedStatus.toLowerCase()) return undefined;
  return [`${condition.type} is ${condition.status}`, condition.reason, condition.message].filter(Boolean).join(': ');
}
