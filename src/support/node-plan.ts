import type { NodeGroup, NodesRequest } from './simulation.ts';

/** A node's name, its `kubeling/group` label and its `kubeling/template` annotation. */
export interface NodeIdentity {
  name: string;
  group: string | undefined;
  template: string | undefined;
}

export interface PlannedNode {
  name: string;
  index: number;
  group: NodeGroup;
}

/** The node's index in its group, or undefined if kubeling did not create it. A user may set the label too. */
function getGroupIndex({ name, group, template }: NodeIdentity): number | undefined {
  const [, prefix, index] = /^(.*)-(0|[1-9]\d*)$/.exec(name) ?? [];
  return template && group && prefix === group ? Number(index) : undefined;
}

/**
 * Returns the nodes that the requested groups will have, and the names of those to remove. Scaling down removes the
 * highest indexes, and scaling up adds the lowest unused ones. Other nodes are neither counted nor removed.
 */
export function planNodes(
  existing: NodeIdentity[],
  { groups, prune }: Pick<NodesRequest, 'groups' | 'prune'>,
): { members: PlannedNode[]; surplus: string[] } {
  const usedNames = new Set(existing.map(({ name }) => name));
  const owned = existing
    .flatMap((node) => {
      const index = getGroupIndex(node);
      return index === undefined ? [] : { ...node, index };
    })
    .sort((left, right) => left.index - right.index);
  const members = groups.flatMap((group) => {
    const planned = owned
      .filter((node) => node.group === group.name)
      .slice(0, group.count)
      .map(({ name, index }) => ({ name, index, group }));
    for (let index = 0; planned.length < group.count; index++) {
      const name = `${group.name}-${index}`;
      if (!usedNames.has(name)) planned.push({ name, index, group });
    }
    return planned;
  });
  const memberNames = new Set(members.map(({ name }) => name));
  const surplus = owned.filter(
    (node) => !memberNames.has(node.name) && (prune || groups.some(({ name }) => name === node.group)),
  );
  return { members, surplus: surplus.map(({ name }) => name) };
}
