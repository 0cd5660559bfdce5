import type { KubeObject } from '../../kube/objects.ts';
import { findCondition, isFinished } from '../../kube/status.ts';
import { computePodRequests, parseAmount } from '../../simulator/checks/pod-requests.ts';
import type { Pod } from '../../simulator/objects.ts';
import { mapValues } from '../../support/records.ts';
import { GROUP_LABEL } from '../../support/simulation.ts';
import type { ClusterState } from './cluster-state.ts';
import { getZone, isActivePod, isFailedNode, isNodePod } from './pods.ts';
import type { NodePlacement, NodeSetPlacement, Placement, ResourceAmounts, WorkloadPlacement } from './types.ts';
import { formatWorkload, WorkloadIndex } from './workloads.ts';

/** The first of these that a node has names its group. */
const GROUP_LABELS = [
  GROUP_LABEL,
  ...['karpenter.sh/nodepool', 'eks.amazonaws.com/nodegroup', 'alpha.eksctl.io/nodegroup-name'],
  ...['cloud.google.com/gke-nodepool', 'kubernetes.azure.com/agentpool', 'kops.k8s.io/instancegroup'],
  ...['node.kubernetes.io/instance-type', 'beta.kubernetes.io/instance-type'],
];

const { compare } = new Intl.Collator('en', { numeric: true });
const compareNames = (left: { name: string }, right: { name: string }) => compare(left.name, right.name);

function sumAmounts(amounts: ResourceAmounts[]): ResourceAmounts {
  const total: ResourceAmounts = { cpu: 0, memory: 0, pods: 0 };
  for (const each of amounts) for (const name in each) total[name] = (total[name] ?? 0) + (each[name] as number);
  return total;
}

function summarizeNode(node: KubeObject, pods: KubeObject[]): NodePlacement {
  const { metadata, spec, status } = node;
  const state = isFailedNode(node) ? 'failed' : spec.unschedulable ? 'cordoned' : 'ready';
  // A terminating pod occupies its node until it is gone.
  const requests = pods
    .filter((pod) => !isFinished(pod.status))
    .map((pod) => ({ ...computePodRequests(pod as unknown as Pod, 'spec'), pods: 1 }));
  return {
    name: metadata.name,
    zone: getZone(node),
    group: GROUP_LABELS.map((label) => metadata.labels?.[label]).find(Boolean),
    state,
    isInUse: state !== 'failed' && pods.some((pod) => isActivePod(pod) && !isNodePod(pod)),
    requested: sumAmounts(requests),
    allocatable: mapValues<string, number>(status.allocatable ?? {}, (quantity, name) => parseAmount(name, quantity)),
  };
}

function summarizeNodeSet(nodes: NodePlacement[]): NodeSetPlacement {
  const ready = nodes.filter(({ state }) => state === 'ready');
  return {
    nodeCount: nodes.length,
    readyNodeCount: ready.length,
    nodesInUse: nodes.filter(({ isInUse }) => isInUse).length,
    requested: sumAmounts(ready.map(({ requested }) => requested)),
    allocatable: sumAmounts(ready.map(({ allocatable }) => allocatable)),
  };
}

function describePendingReason({ spec, status }: KubeObject, schedulerNames: Set<string>): string {
  const message = findCondition(status, 'PodScheduled')?.message;
  if (message) return message;
  return schedulerNames.has(spec.schedulerName)
    ? 'The scheduler has not tried it.'
    : `No scheduler named ${spec.schedulerName} runs here.`;
}

function summarizeWorkloads(pods: KubeObject[], nodes: NodePlacement[], index: WorkloadIndex): WorkloadPlacement[] {
  const liveNodes = new Map(nodes.filter(({ state }) => state !== 'failed').map((node) => [node.name, node]));
  const entries = new Map<
    string,
    { ref: ReturnType<WorkloadIndex['getWorkload']>; desired?: number; pods: KubeObject[] }
  >();
  for (const [ref, count] of index.listDesiredCounts()) {
    const entry = entries.getOrInsert(formatWorkload(ref), { ref, pods: [] });
    entry.desired = (entry.desired ?? 0) + count;
  }
  for (const pod of pods) {
    const ref = index.getWorkload(pod);
    entries.getOrInsert(formatWorkload(ref), { ref, pods: [] }).pods.push(pod);
  }
  return [...entries.values()]
    .filter(({ desired, pods }) => desired || pods.length)
    .map(({ ref, desired, pods }) => {
      const podNodes = pods.flatMap(({ spec }) => liveNodes.get(spec.nodeName) ?? []);
      const countsByNode = [...Map.groupBy(podNodes, (node) => node).values()].map(({ length }) => length);
      const zones = [...Map.groupBy(podNodes, ({ zone = '' }) => zone)].sort(([left], [right]) => compare(left, right));
      return {
        ...ref,
        desired,
        placed: podNodes.length,
        pending: pods.filter(({ spec }) => !spec.nodeName).length,
        nodeCount: countsByNode.length,
        maxPodsPerNode: Math.max(0, ...countsByNode),
        zones: Object.fromEntries(zones.map(([zone, { length }]) => [zone, length])),
      };
    })
    .sort((left, right) => compare(left.namespace, right.namespace) || compareNames(left, right));
}

export function computePlacement(state: ClusterState): Placement {
  const podsByNode = Map.groupBy(state.pods, ({ spec }) => spec.nodeName);
  const nodes = state.nodes
    .map((node) => summarizeNode(node, podsByNode.get(node.metadata.name) ?? []))
    .sort(compareNames);
  const summarizeBy = (field: 'zone' | 'group') =>
    [...Map.groupBy(nodes, (node) => node[field] ?? '')]
      .map(([name, members]) => ({ name, ...summarizeNodeSet(members) }))
      .sort(compareNames);
  const index = new WorkloadIndex(state.workloads);
  const activePods = state.pods.filter(isActivePod);
  const workloads = summarizeWorkloads(activePods, nodes, index);
  return {
    total: { ...summarizeNodeSet(nodes), placedPodCount: workloads.reduce((sum, { placed }) => sum + placed, 0) },
    zones: summarizeBy('zone'),
    groups: summarizeBy('group'),
    nodes,
    workloads,
    pendingPods: activePods
      .filter(({ spec }) => !spec.nodeName)
      .map((pod) => ({
        namespace: pod.metadata.namespace ?? '',
        name: pod.metadata.name,
        workload: index.getWorkload(pod),
        reason: describePendingReason(pod, state.schedulerNames),
      })),
  };
}
