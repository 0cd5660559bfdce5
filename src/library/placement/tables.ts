// The tables of a placement, for the terminal and for the page.
import type { NodeSetPlacement, PendingPod, Placement, ResourceUsage } from './types.ts';
import { formatWorkload } from './workloads.ts';

export interface ReportTable {
  title: string;
  header: string[];
  rows: string[][];
}

const GIB = 1024 ** 3;
export const NO_NAME = '<none>';

const isBytes = (resource: string) => /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);
const roundAmount = (value: number) => String(Number(value.toFixed(value < 10 ? 2 : 1)));

export const getUsedFraction = ({ requested, allocatable }: ResourceUsage, resource: string): number =>
  (requested[resource] ?? 0) / (allocatable[resource] || 1);

/** Returns text such as `1.5/4 (38%)`, in cores, GiB or a count. */
export function formatUsage(usage: ResourceUsage, resource: string): string {
  const [requested = 0, allocatable = 0] = [usage.requested[resource], usage.allocatable[resource]];
  if (!requested && !allocatable) return '-';
  const [scale, unit] = resource === 'cpu' ? [1000, ''] : isBytes(resource) ? [GIB, 'Gi'] : [1, ''];
  const percent = allocatable ? ` (${Math.round(100 * getUsedFraction(usage, resource))}%)` : '';
  return `${roundAmount(requested / scale)}/${roundAmount(allocatable / scale)}${unit}${percent}`;
}

/** CPU, memory and pods, then the devices that a node has and any other resource that a pod requests. */
export function listShownResources(...placements: Placement[]): string[] {
  const nodes = placements.flatMap((placement) => placement.nodes);
  const listNames = (amounts: Record<string, number>) => Object.keys(amounts).filter((name) => amounts[name]);
  const others = nodes.flatMap(({ requested, allocatable }) => [
    ...listNames(requested),
    ...listNames(allocatable).filter((name) => name.includes('/')),
  ]);
  return [...new Set(['cpu', 'memory', 'pods', ...others])];
}

/** The pods of one workload that have the same reason share a row. */
export function buildPendingTable(pods: PendingPod[], title = 'Pending pods'): ReportTable {
  const groups = Map.groupBy(pods, ({ workload, reason }) => `${formatWorkload(workload)} ${reason}`);
  const rows = [...groups.values()].map((members) => {
    const [{ workload, reason }] = members as [PendingPod];
    const names = members.slice(0, 2).map(({ name }) => name);
    const rest = members.length > names.length ? ` and ${members.length - names.length} more` : '';
    return [formatWorkload(workload), names.join(', ') + rest, reason];
  });
  return { title, header: ['Workload', 'Pods', 'Reason'], rows };
}

export function formatSummary({ total, pendingPods }: Placement): string {
  const pods = `Pods: ${total.placedPodCount} placed, ${pendingPods.length} Pending.`;
  return `Nodes: ${total.nodesInUse} of ${total.nodeCount} in use. ${pods}`;
}

/** Tables without rows are omitted. */
export function buildPlacementTables(placement: Placement): ReportTable[] {
  const resources = listShownResources(placement);
  const formatResources = (usage: ResourceUsage) => resources.map((resource) => formatUsage(usage, resource));
  const buildSetTable = (title: string, header: string, sets: (NodeSetPlacement & { name: string })[]) => ({
    title,
    header: [header, 'Nodes', 'Ready', 'In use', ...resources],
    rows: sets.map((set) => [
      set.name || NO_NAME,
      ...[set.nodeCount, set.readyNodeCount, set.nodesInUse].map(String),
      ...formatResources(set),
    ]),
  });
  const tables: ReportTable[] = [
    {
      title: 'Nodes',
      header: ['Node', 'Zone', 'Group', 'State', ...resources],
      rows: placement.nodes.map((node) => [
        ...[node.name, node.zone ?? NO_NAME, node.group ?? NO_NAME, node.state],
        ...formatResources(node),
      ]),
    },
    buildSetTable('Zones', 'Zone', placement.zones),
    buildSetTable('Groups', 'Group', placement.groups),
    {
      title: 'Workloads',
      header: ['Workload', 'Desired', 'Placed', 'Pending', 'Nodes', 'Max per node', 'Zones'],
      rows: placement.workloads.map((workload) => [
        formatWorkload(workload),
        ...[workload.desired ?? '-', workload.placed, workload.pending, workload.nodeCount].map(String),
        String(workload.maxPodsPerNode),
        Object.entries(workload.zones)
          .map(([zone, count]) => `${zone || NO_NAME}=${count}`)
          .join(' '),
      ]),
    },
    buildPendingTable(placement.pendingPods),
  ];
  return tables.filter(({ rows }) => rows.length);
}
