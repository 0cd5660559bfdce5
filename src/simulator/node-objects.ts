// The status and labels that a kubelet writes to its Node.

import { type Condition, findCondition } from '../kube/status.ts';
import {
  DEFAULT_NODE_CAPACITY,
  EXCLUDE_DISRUPTION_LABEL,
  NOT_READY_TAINT,
  type SimulatorConfig,
  UNREACHABLE_TAINT,
} from '../support/simulation.ts';
import type { Node, NodeStatus } from './objects.ts';

const HEALTHY_CONDITIONS: Condition[] = [
  { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory' },
  { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure' },
  { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID' },
  { type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' },
];

/** What the node lifecycle controller writes after its grace period. */
const UNREACHABLE_CONDITIONS: Condition[] = HEALTHY_CONDITIONS.map(({ type }) => ({
  type,
  status: 'Unknown',
  reason: 'NodeStatusUnknown',
  message: 'Kubelet stopped posting node status.',
}));

type KubeletConfig = Pick<SimulatorConfig, 'advertise' | 'kubeVersion' | 'declaredFeatures'>;

const RUNTIME_PREFIX = 'kubeling://';

export const listInternalIPs = ({ status }: Node): string[] => {
  const addresses = status.addresses?.filter(({ type }) => type === 'InternalIP').map(({ address }) => address) ?? [];
  // A pod's hostIPs has at most one address of each family.
  return [...Map.groupBy(addresses, (address) => address.includes(':')).values()].map(([first]) => first as string);
};

/** Whether the simulator wrote the node info for another Kubernetes version. A version that a user wrote is kept. */
function hasOutdatedNodeInfo({ nodeInfo }: NodeStatus, kubeVersion: string): boolean {
  const version = nodeInfo?.kubeletVersion?.slice(1);
  return version !== kubeVersion && nodeInfo?.containerRuntimeVersion === `${RUNTIME_PREFIX}${version}`;
}

const getNodeAddress = ({ status }: Node, type: string): string | undefined =>
  status.addresses?.find((address) => address.type === type)?.address;

/** A pressure condition that a user set to True is kept, so that they can test it. */
const satisfiesCondition = (stored: Condition | undefined, expected: Condition) =>
  stored?.status === expected.status || (expected.status === 'False' && stored?.status === 'True');

export const hasCurrentStatus = (node: Node, isFailed: boolean, { advertise, kubeVersion }: KubeletConfig): boolean =>
  (isFailed ? UNREACHABLE_CONDITIONS : HEALTHY_CONDITIONS).every((expected) =>
    satisfiesCondition(findCondition(node.status, expected.type), expected),
  ) &&
  getNodeAddress(node, 'InternalIP') !== undefined &&
  getNodeAddress(node, 'InternalDNS') === advertise.host &&
  node.status.daemonEndpoints?.kubeletEndpoint?.Port === advertise.port &&
  Object.keys(DEFAULT_NODE_CAPACITY).every((resource) => node.status.allocatable?.[resource]) &&
  Boolean(node.status.nodeInfo?.kubeletVersion) &&
  !hasOutdatedNodeInfo(node.status, kubeVersion);

/** Fills in what is missing, and keeps what the node's author wrote. */
export function buildNodeStatus(
  node: Node,
  internalIPs: string[],
  isFailed: boolean,
  kubelet: KubeletConfig,
): NodeStatus {
  const { status, metadata } = node;
  const { advertise, kubeVersion, declaredFeatures } = kubelet;
  const now = new Date().toISOString();
  const expected = isFailed ? UNREACHABLE_CONDITIONS : HEALTHY_CONDITIONS;
  const owned = expected.map((condition) => {
    const stored = findCondition(status, condition.type);
    const current =
      stored && satisfiesCondition(stored, condition) ? stored : { ...condition, lastTransitionTime: now };
    return { ...current, lastHeartbeatTime: isFailed ? stored?.lastHeartbeatTime : now };
  });
  const capacity = { ...DEFAULT_NODE_CAPACITY, ...status.allocatable, ...status.capacity };
  const versions = { kubeletVersion: `v${kubeVersion}`, containerRuntimeVersion: `${RUNTIME_PREFIX}${kubeVersion}` };
  const isUpgraded = hasOutdatedNodeInfo(status, kubeVersion);
  return {
    ...status,
    declaredFeatures: isUpgraded ? declaredFeatures : (status.declaredFeatures ?? declaredFeatures),
    conditions: [
      ...(status.conditions ?? []).filter(({ type }) => !expected.some((each) => each.type === type)),
      ...owned,
    ],
    addresses: [
      ...(getNodeAddress(node, 'InternalIP') ? [] : internalIPs.map((address) => ({ type: 'InternalIP', address }))),
      ...(getNodeAddress(node, 'Hostname') ? [] : [{ type: 'Hostname', address: metadata.name }]),
      ...(status.addresses ?? []).filter(({ type }) => type !== 'InternalDNS'),
      // The apiserver prefers this type, so it calls the simulator and never the node's unrouted address.
      { type: 'InternalDNS', address: advertise.host },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: advertise.port } },
    capacity,
    allocatable: { ...capacity, ...status.allocatable },
    nodeInfo: {
      ...versions,
      operatingSystem: metadata.labels?.['kubernetes.io/os'] ?? 'linux',
      architecture: metadata.labels?.['kubernetes.io/arch'] ?? 'amd64',
      osImage: 'Simulated by kubeling',
      ...Object.fromEntries(Object.entries(status.nodeInfo ?? {}).filter(([, value]) => value)),
      ...(isUpgraded && versions),
    },
  };
}

/** Merges `customLabels` over a kubelet's labels. Without the beta labels, the node controller would write the node again. */
export function buildNodeLabels(
  name: string,
  customLabels: Record<string, string> = {},
  isFailed = false,
): Record<string, string> {
  const { 'kubernetes.io/os': os = 'linux', 'kubernetes.io/arch': arch = 'amd64' } = customLabels;
  const labels: Record<string, string> = {
    ...(name.length <= 63 && { 'kubernetes.io/hostname': name }),
    'kubernetes.io/os': os,
    'kubernetes.io/arch': arch,
    'beta.kubernetes.io/os': os,
    'beta.kubernetes.io/arch': arch,
    ...(isFailed && { [EXCLUDE_DISRUPTION_LABEL]: 'kubeling' }),
    ...customLabels,
  };
  if (!isFailed && labels[EXCLUDE_DISRUPTION_LABEL] === 'kubeling') delete labels[EXCLUDE_DISRUPTION_LABEL];
  return labels;
}

/** The node lifecycle controller also removes these from a Ready node, but later, and only if it runs. */
export const isReadinessTaint = ({ key }: { key: string }): boolean =>
  key === NOT_READY_TAINT || key === UNREACHABLE_TAINT;
