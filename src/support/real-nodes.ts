// The names that the parts of real nodes share.
import type { NodeGroup, Taint } from './simulation.ts';

export const REAL_LABEL = 'kubeling/real';
/** On a PersistentVolume: the real node that holds its data. node/node.sh watches this label. */
export const VOLUME_NODE_LABEL = 'kubeling/node';
export const VOLUMES_DIRECTORY = '/var/lib/kubeling/volumes';

/** The label and taint of simulated nodes in a cluster that has real ones. */
export const SIMULATED_KEY = 'kubeling/simulated';
export const SIMULATED_TAINT: Taint = { key: SIMULATED_KEY, value: 'true', effect: 'NoSchedule' };

export const hasRealGroup = (groups: NodeGroup[]): boolean => groups.some(({ real }) => real);

/** Returns the groups that the simulator manages. Beside real nodes, they take only the pods that ask for them. */
export function selectSimulatedGroups(groups: NodeGroup[]): NodeGroup[] {
  if (!hasRealGroup(groups)) return groups;
  return groups
    .filter(({ real }) => !real)
    .map((group) => ({
      ...group,
      labels: { ...group.labels, [SIMULATED_KEY]: 'true' },
      taints: [...group.taints, SIMULATED_TAINT],
    }));
}

export const hasNodeSpec = (specs: { node?: object }[]): boolean => specs.some(({ node }) => node);

/** Returns the number of real nodes among `specs`, by group. */
export const countNodeSpecs = (specs: { node?: { group: string } }[]): Map<string, number> =>
  countByGroup(specs.map(({ node }) => node?.group));

/** Takes the group of each node, and returns the size of each group. */
export function countByGroup(groups: (string | undefined)[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const group of groups) if (group !== undefined) counts.set(group, (counts.get(group) ?? 0) + 1);
  return counts;
}
