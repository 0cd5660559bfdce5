import type { NodeSelector, NodeSelectorRequirement } from '../objects.ts';

export interface LabeledNode {
  name: string;
  labels: Record<string, string>;
}

function matchesRequirement({ key, operator, values = [] }: NodeSelectorRequirement, fields: Record<string, string>) {
  const value = Object.hasOwn(fields, key) ? fields[key] : undefined;
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  if (operator === 'Gt') return Number.parseInt(value, 10) > Number(values[0]);
  if (operator === 'Lt') return Number.parseInt(value, 10) < Number(values[0]);
  return operator === 'Exists';
}

/** Terms are alternatives. An empty term matches no node, and an absent selector matches all. */
export const matchesNodeSelector = (selector: NodeSelector | undefined, { name, labels }: LabeledNode): boolean =>
  selector?.nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => matchesRequirement(requirement, labels)) &&
      matchFields.every((requirement) => matchesRequirement(requirement, { 'metadata.name': name })),
  ) ?? true;
