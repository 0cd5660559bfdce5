// The kubelet's admit handlers: pkg/kubelet/lifecycle/predicate.go, sysctl/allowlist.go and allocation/allocation_manager.go.
import { findToleration, type Taint } from '../../support/simulation.ts';
import type { ContainerPort, Pod, ResourceList } from '../objects.ts';
import { type LabeledNode, matchesNodeSelector } from './node-selector.ts';
import { type Amounts, computePodRequests, listHostPorts, parseAmount } from './pod-requests.ts';

export interface Failure {
  reason: string;
  message: string;
}

export interface AdmittingNode extends LabeledNode {
  allocatable: ResourceList;
  noExecuteTaints: Taint[];
}

/** Another pod that the node has admitted. */
export interface AdmittedPod {
  requests: Amounts;
  hostPorts: ContainerPort[] | undefined;
}

const OS_LABEL = 'kubernetes.io/os';
const SYSTEM_CRITICAL_PRIORITY = 2_000_000_000;
/** In the order in which a kubelet reports them. */
const STANDARD_RESOURCES = ['pods', 'cpu', 'memory', 'ephemeral-storage'];

/** pkg/kubelet/sysctl/safe_sysctls.go */
const SAFE_SYSCTLS = new Set([
  'kernel.shm_rmid_forced',
  ...[
    ...['ip_local_port_range', 'ip_local_reserved_ports', 'ip_unprivileged_port_start', 'ping_group_range'],
    ...['tcp_syncookies', 'tcp_fin_timeout', 'tcp_rmem', 'tcp_wmem'],
    ...['tcp_keepalive_time', 'tcp_keepalive_intvl', 'tcp_keepalive_probes'],
  ].map((name) => `net.ipv4.${name}`),
]);

/** Returns why a kubelet would reject the pod. */
export function checkAdmission(pod: Pod, node: AdmittingNode, otherPods: AdmittedPod[]): Failure | undefined {
  // A kubelet would preempt other pods for a critical one.
  const isCritical = (pod.spec.priority ?? 0) >= SYSTEM_CRITICAL_PRIORITY;
  return (
    checkSysctls(pod) ??
    checkOperatingSystem(pod, node) ??
    (isCritical ? undefined : checkResources(computePodRequests(pod, 'spec'), node, otherPods)) ??
    checkPredicates(pod, node, otherPods)
  );
}

/** Returns why a kubelet would leave the resize of a running pod pending. */
export function checkResize(pod: Pod, node: AdmittingNode, otherPods: AdmittedPod[]): Failure | undefined {
  const requests = computePodRequests(pod, 'spec');
  for (const resource of ['memory', 'cpu']) {
    const [requested = 0, capacity] = [requests[resource], parseAmount(resource, node.allocatable[resource] ?? '0')];
    if (requested <= capacity) continue;
    const message = `Node didn't have enough capacity: ${resource}, requested: ${requested}, capacity: ${capacity}`;
    return { reason: 'Infeasible', message };
  }
  const failure = checkResources(requests, node, otherPods);
  return failure && { reason: 'Deferred', message: failure.message };
}

function checkSysctls({ spec }: Pod): Failure | undefined {
  const forbidden = spec.securityContext?.sysctls
    ?.map(({ name }) => name.replaceAll('/', '.'))
    .find((name) => !SAFE_SYSCTLS.has(name));
  if (forbidden === undefined) return undefined;
  return { reason: 'SysctlForbidden', message: `forbidden sysctl: "${forbidden}" not allowlisted` };
}

function checkOperatingSystem({ metadata, spec }: Pod, node: AdmittingNode): Failure | undefined {
  const nodeOs = node.labels[OS_LABEL] ?? 'linux';
  if ((metadata.labels?.[OS_LABEL] ?? nodeOs) !== nodeOs) {
    const message = `Failed to admit pod as the \`${OS_LABEL}\` label doesn't match node label`;
    return { reason: 'PodOSSelectorNodeLabelDoesNotMatch', message };
  }
  if ((spec.os?.name ?? nodeOs) === nodeOs) return undefined;
  return { reason: 'PodOSNotSupported', message: "Failed to admit pod as the OS field doesn't match node OS" };
}

function checkResources(
  requests: Amounts,
  { allocatable }: AdmittingNode,
  otherPods: AdmittedPod[],
): Failure | undefined {
  for (const resource of new Set([...STANDARD_RESOURCES, ...Object.keys(requests)])) {
    const requested = resource === 'pods' ? 1 : requests[resource];
    // A kubelet ignores an extended resource that its node does not have.
    if (!requested || (resource.includes('/') && allocatable[resource] === undefined)) continue;
    const capacity = parseAmount(resource, allocatable[resource] ?? '0');
    const used =
      resource === 'pods'
        ? otherPods.length
        : otherPods.reduce((sum, other) => sum + (other.requests[resource] ?? 0), 0);
    if (used + requested <= capacity) continue;
    return {
      reason: `OutOf${resource}`,
      message: `Node didn't have enough resource: ${resource}, requested: ${requested}, used: ${used}, capacity: ${capacity}`,
    };
  }
  return undefined;
}

const isWildcardIp = ({ hostIP }: ContainerPort) => !hostIP || hostIP === '0.0.0.0';

const hasPortConflict = (left: ContainerPort, right: ContainerPort) =>
  left.hostPort === right.hostPort &&
  left.protocol === right.protocol &&
  (isWildcardIp(left) || isWildcardIp(right) || left.hostIP === right.hostIP);

function checkPredicates(pod: Pod, node: AdmittingNode, otherPods: AdmittedPod[]): Failure | undefined {
  const { nodeSelector = {}, affinity, tolerations } = pod.spec;
  const createFailure = (reason: string, detail: string) => ({
    reason,
    message: `Predicate ${reason} failed: node(s) ${detail}`,
  });
  const matchesNode =
    Object.entries(nodeSelector).every(([label, value]) => node.labels[label] === value) &&
    matchesNodeSelector(affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, node);
  if (!matchesNode) return createFailure('NodeAffinity', "didn't match Pod's node affinity/selector");
  const isInUse = (port: ContainerPort) =>
    otherPods.some(({ hostPorts }) => hostPorts?.some((other) => hasPortConflict(port, other)));
  if (listHostPorts(pod).some(isInUse))
    return createFailure('NodePorts', "didn't have free ports for the requested pod ports");
  if (node.noExecuteTaints.every((taint) => findToleration(tolerations, taint))) return undefined;
  return createFailure('TaintToleration', "had taints that the pod didn't tolerate");
}
