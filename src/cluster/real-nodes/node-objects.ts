// The Node objects of real nodes. kubeling creates them, so that each has its labels and pod CIDR before its kubelet starts.

import { hash } from 'node:crypto';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { findCondition, isReady } from '../../kube/status.ts';
import { KubelingError } from '../../support/errors.ts';
import { formatIp, getNetworkSize, hasOverlap, parseCidr, parseCidrList } from '../../support/ip.ts';
import type { Networking } from '../../support/networks.ts';
import { REAL_LABEL } from '../../support/real-nodes.ts';
import {
  EXCLUDE_DISRUPTION_LABEL,
  FAILED_ANNOTATION,
  NODES_PATH,
  NOT_READY_TAINT,
  type Taint,
  UNREACHABLE_TAINT,
} from '../../support/simulation.ts';
import type { NodeSpec } from './commands.ts';

/** A digest of the labels and taints that the node's group had. */
const TEMPLATE_ANNOTATION = 'kubeling/real-template';
const STARTING_MESSAGE = 'kubeling is starting the kubelet';
const KUBELET_LABEL = /^(beta\.)?kubernetes\.io\/(hostname|os|arch)$/;

/** A reset treats what this field manager writes as the control plane's work. */
export const AS_KUBELET = { fieldManager: 'kubelet' };

export const isNodeFailed = ({ metadata }: KubeObject): boolean => metadata.annotations?.[FAILED_ANNOTATION] === 'true';

/** Returns `count` free pod CIDRs from the end of the subnet. The simulator allocates from its start. */
export function allocatePodCidrs({ podSubnet, nodeCidrMaskSize }: Networking, used: string[], count: number): string[] {
  const [subnet] = parseCidrList(podSubnet);
  const size = getNetworkSize('IPv4', nodeCidrMaskSize);
  const usedRanges = used.flatMap((text) => parseCidr(text) ?? []);
  const cidrs: string[] = [];
  for (let last = subnet.last; last > subnet.first && cidrs.length < count; last -= size) {
    const first = last - size + 1n;
    if (!usedRanges.some((range) => hasOverlap(range, { first, last })))
      cidrs.push(`${formatIp(first)}/${nodeCidrMaskSize}`);
  }
  if (cidrs.length === count) return cidrs;
  throw new KubelingError(
    `The pod subnet ${podSubnet} has pod CIDRs for ${cidrs.length} more nodes, not ${count}.\n` +
      'Create the cluster with a larger networking.podSubnet or nodeCidrMaskSize.',
  );
}

/** Also deletes its pods, which the pod garbage collector would do only after a minute. */
async function deleteNode(api: ApiClient, name: string, signal: AbortSignal): Promise<void> {
  await api.delete(`${NODES_PATH}/${name}`, undefined, { signal }).catch(ignoreStatus(404));
  for (const { metadata } of await listNodePods(api, name, signal)) {
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
    await api.delete(path, { gracePeriodSeconds: 0 }, { signal }).catch(ignoreStatus(404));
  }
}

export const listNodePods = async (api: ApiClient, name: string, signal: AbortSignal): Promise<KubeObject[]> =>
  (await api.get<KubeList>('/api/v1/pods', { query: { fieldSelector: `spec.nodeName=${name}` }, signal })).items;

async function updateNode(api: ApiClient, { name, node }: NodeSpec, signal: AbortSignal): Promise<void> {
  for (let saved: unknown; !saved;) {
    const stored = await api.get(`${NODES_PATH}/${name}`, { signal });
    const { metadata, spec } = stored;
    const ownLabels = Object.entries(metadata.labels ?? {}).filter(([key]) => KUBELET_LABEL.test(key));
    metadata.labels = { ...Object.fromEntries(ownLabels), ...node.labels };
    metadata.annotations = { ...metadata.annotations, [TEMPLATE_ANNOTATION]: hashTemplate(node) };
    spec.taints = [
      ...node.taints,
      ...(spec.taints ?? []).filter(({ key }: Taint) => key.startsWith('node.kubernetes.io/')),
    ];
    saved = await api.put(`${NODES_PATH}/${name}`, stored, { signal }).catch(ignoreStatus(409));
  }
}

const hashTemplate = (node: NodeSpec['node']): string => hash('sha256', JSON.stringify(node)).slice(0, 10);

/** Gives each spec its Node, and deletes the other real Nodes except `retired`. Returns the Nodes by name. */
export async function reconcileNodeObjects(
  api: ApiClient,
  specs: NodeSpec[],
  { networking, retired, signal }: { networking: Networking; retired: string[]; signal: AbortSignal },
): Promise<Map<string, KubeObject>> {
  const { items } = await api.get<KubeList>(NODES_PATH, { query: { labelSelector: REAL_LABEL }, signal });
  const nodes = new Map(items.map((node) => [node.metadata.name, node]));
  for (const [name, { metadata }] of nodes) {
    const spec = specs.find((each) => each.name === name);
    if (!spec && !retired.includes(name)) await deleteNode(api, name, signal);
    if (spec && metadata.annotations?.[TEMPLATE_ANNOTATION] !== hashTemplate(spec.node))
      await updateNode(api, spec, signal);
  }
  const missing = specs.filter(({ name }) => !nodes.has(name));
  if (missing.length === 0) return nodes;

  const all = (await api.get<KubeList>(NODES_PATH, { signal })).items;
  const cidrs = allocatePodCidrs(
    networking,
    all.flatMap(({ spec }) => spec.podCIDRs ?? []),
    missing.length,
  );
  for (const [index, { name, node }] of missing.entries()) {
    // A simulated node of this name, as in a snapshot, or one that lost its label.
    if (all.some(({ metadata }) => metadata.name === name)) await deleteNode(api, name, signal);
    const body = {
      metadata: { name, labels: node.labels, annotations: { [TEMPLATE_ANNOTATION]: hashTemplate(node) } },
      spec: { podCIDR: cidrs[index], taints: node.taints },
      // Without this condition, the kubelet reports its readiness only every 10 s: fastNodeStatusUpdate in pkg/kubelet.
      status: {
        conditions: [{ type: 'Ready', status: 'False', reason: 'KubeletNotReady', message: STARTING_MESSAGE }],
      },
    };
    nodes.set(name, await api.post(NODES_PATH, body, { query: AS_KUBELET, signal }));
  }
  return nodes;
}

/** Marks a Ready condition that an earlier kubelet wrote. The next kubelet's first report replaces the mark. */
export async function markKubeletStarting(api: ApiClient, node: KubeObject, signal: AbortSignal): Promise<void> {
  if (!isReady(node.status)) return;
  const patch = { status: { conditions: [{ type: 'Ready', message: STARTING_MESSAGE }] } };
  await api.patch(`${NODES_PATH}/${node.metadata.name}/status`, 'strategic', patch, { query: AS_KUBELET, signal });
}

/** Returns whether the kubelet reports Ready. Then it removes the taints that the controller-manager would remove later. */
export async function admitReadyNode(api: ApiClient, name: string, signal: AbortSignal): Promise<boolean> {
  const node = await api.get(`${NODES_PATH}/${name}`, { signal });
  const ready = findCondition(node.status, 'Ready');
  if (ready?.status !== 'True' || ready.message === STARTING_MESSAGE) return false;
  const taints: Taint[] = node.spec.taints ?? [];
  const kept = taints.filter(({ key }) => key !== NOT_READY_TAINT && key !== UNREACHABLE_TAINT);
  if (kept.length === taints.length) return true;
  const patch = { metadata: { resourceVersion: node.metadata.resourceVersion }, spec: { taints: kept } };
  return !!(await api
    .patch(`${NODES_PATH}/${name}`, 'merge', patch, { query: AS_KUBELET, signal })
    .catch(ignoreStatus(409)));
}

/** Writes what the node lifecycle controller would write after its grace period. */
export async function markNodeUnreachable(api: ApiClient, name: string, signal: AbortSignal): Promise<void> {
  const path = `${NODES_PATH}/${name}`;
  await api.patch(path, 'merge', { metadata: { labels: { [EXCLUDE_DISRUPTION_LABEL]: 'kubeling' } } }, { signal });
  const conditions = ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'Ready'].map((type) => ({
    type,
    status: 'Unknown',
    reason: 'NodeStatusUnknown',
    message: 'Kubelet stopped posting node status.',
    lastTransitionTime: new Date().toISOString(),
  }));
  await api.patch(`${path}/status`, 'strategic', { status: { conditions } }, { query: AS_KUBELET, signal });
}

export async function unmarkNodeUnreachable(api: ApiClient, name: string, signal: AbortSignal): Promise<void> {
  const path = `${NODES_PATH}/${name}`;
  if ((await api.get(path, { signal })).metadata.labels?.[EXCLUDE_DISRUPTION_LABEL] !== 'kubeling') return;
  await api.patch(path, 'merge', { metadata: { labels: { [EXCLUDE_DISRUPTION_LABEL]: null } } }, { signal });
}
