import { hash } from 'node:crypto';
import pMap from 'p-map';
import { ignoreStatus } from '../kube/api.ts';
import { KubelingError } from '../support/errors.ts';
import { type PlannedNode, planNodes } from '../support/node-plan.ts';
import { mapValues } from '../support/records.ts';
import {
  DEFAULT_NODE_CAPACITY,
  GROUP_LABEL,
  NODES_PATH,
  type NodeGroup,
  type NodesRequest,
  type SimulatorConfig,
  TEMPLATE_ANNOTATION,
  ZONE_LABEL,
} from '../support/simulation.ts';
import { waitUntil } from '../support/wait.ts';
import { parseAmount } from './checks/pod-requests.ts';
import type { SimulatorClient } from './client.ts';
import { buildNodeLabels } from './node-objects.ts';
import type { NodeController } from './nodes.ts';
import { getPodPath, type Node, type ResourceList } from './objects.ts';
import type { PodController } from './pods.ts';
import { CONCURRENT_WRITES, type WorkQueue } from './queue.ts';

interface GroupContext {
  client: SimulatorClient;
  config: SimulatorConfig;
  queue: WorkQueue;
  nodes: NodeController;
  pods: PodController;
}

interface Member extends PlannedNode {
  /** A digest of the group's settings. A node with another digest is outdated. */
  template: string;
}

/** Reconciles the groups with `request`, and waits until all are schedulable. Returns the removed nodes' names. */
export async function reconcileGroups(
  context: GroupContext,
  request: NodesRequest,
  signal: AbortSignal,
): Promise<string[]> {
  const { nodes, config, queue } = context;
  const runForEach = <T>(items: T[], work: (item: T) => Promise<unknown>) =>
    pMap(items, work, { concurrency: CONCURRENT_WRITES, signal });
  const { members: planned, surplus } = planNodes([...nodes.records.values()], request);
  const templates = new Map(request.groups.map((group) => [group, hashTemplate(group)]));
  const members = planned.map((node) => ({ ...node, template: templates.get(node.group) as string }));
  const missing = members.filter(({ name }) => !nodes.records.has(name));
  const outdated = members.filter(({ name, template }) => (nodes.records.get(name)?.template ?? template) !== template);

  const freeCount = nodes.addresses.countFreePodCidrs() + surplus.length;
  if (missing.length > freeCount) {
    const { podSubnet } = config.networking;
    throw new KubelingError(
      `The pod subnet ${podSubnet} has pod CIDRs for ${freeCount} more nodes, not ${missing.length}.\n` +
        'Create the cluster with a larger networking.podSubnet or nodeCidrMaskSize.',
    );
  }
  const { createOnly } = request;
  const created = createOnly ? missing.slice(0, nodes.addresses.countFreePodCidrs()) : missing;
  const removed = createOnly ? [] : surplus;
  if (!createOnly) await runForEach(outdated, (member) => updateNode(context, member));
  await runForEach(removed, (name) => removeNode(context, name));
  await runForEach(created, (member) =>
    nodes.createNode(buildNode(member, nodes.records.size)).catch(ignoreStatus(409)),
  );
  await queue.waitUntilIdle();
  const isUsable = ({ name }: Member) => {
    const node = nodes.records.get(name);
    return !node?.isSimulated || (node.isReconciled && (node.podCidrs.length > 0 || !config.rangesAreAssigned));
  };
  await waitUntil(() => members.every(isUsable), { signal });
  return removed;
}

function hashTemplate(group: NodeGroup): string {
  return hash('sha256', JSON.stringify({ ...group, count: undefined })).slice(0, 10);
}

function buildNode({ name, index, group, template }: Member, clusterSize: number): Node {
  const { cpu, memory, pods, resources, zones, labels, taints } = group;
  const zone = zones[index % zones.length];
  const capacity = { ...DEFAULT_NODE_CAPACITY, cpu, memory, pods: String(pods), ...resources };
  return {
    metadata: {
      name,
      labels: buildNodeLabels(name, {
        ...labels,
        ...(zone && { [ZONE_LABEL]: zone }),
        [GROUP_LABEL]: group.name,
      }),
      annotations: {
        [TEMPLATE_ANNOTATION]: template,
        'node.alpha.kubernetes.io/ttl': String(getCacheTtl(clusterSize)),
      },
    },
    spec: { taints },
    status: { capacity, allocatable: subtractReserved(capacity, group.reserved) },
  };
}

function subtractReserved(capacity: ResourceList, reserved: ResourceList = {}): ResourceList {
  const remainders = mapValues(reserved, (quantity, resource) => {
    const total = parseAmount(resource, capacity[resource] ?? DEFAULT_NODE_CAPACITY[resource] ?? '0');
    const remainder = Math.max(0, total - parseAmount(resource, quantity));
    if (resource === 'cpu') return `${remainder}m`;
    return remainder >= 1024 && remainder % 1024 === 0 ? `${remainder / 1024}Ki` : String(remainder);
  });
  return { ...capacity, ...remainders };
}

/** The annotation that the TTL controller would otherwise write to each node: pkg/controller/ttl, `ttlBoundaries`. */
function getCacheTtl(clusterSize: number): number {
  if (clusterSize < 100) return 0;
  if (clusterSize < 500) return 15;
  if (clusterSize < 1000) return 30;
  return clusterSize < 2000 ? 60 : 300;
}

/** Also deletes its pods, which the pod garbage collector would do only after a minute. */
async function removeNode({ client, nodes, pods }: GroupContext, name: string): Promise<void> {
  await client.write('nodes', 'DELETE', `${NODES_PATH}/${name}`, {}).catch(ignoreStatus(404));
  nodes.onDelete(name);
  for (const key of pods.listKeysOnNode(name)) {
    await client.write('pods', 'DELETE', getPodPath(key), { gracePeriodSeconds: 0 }).catch(ignoreStatus(404));
  }
}

/** Replaces a node's labels, taints and capacity in place, so its pods stay. */
async function updateNode({ client, nodes }: GroupContext, member: Member): Promise<void> {
  const path = `${NODES_PATH}/${member.name}`;
  const expected = buildNode(member, nodes.records.size);
  const updateWithRetry = async (resource: string, target: string, change: (node: Node) => Node) => {
    for (let saved: Node | undefined; !saved;) {
      saved = await client.save<Node>(resource, 'PUT', target, change(await client.get(path))).catch(ignoreStatus(409));
      if (saved) nodes.onUpdate(saved);
    }
  };
  await updateWithRetry('nodes/status', `${path}/status`, (node) => ({
    ...node,
    status: { ...node.status, ...expected.status },
  }));
  await updateWithRetry('nodes', path, ({ metadata, spec, status }) => {
    const annotations = { ...metadata.annotations, [TEMPLATE_ANNOTATION]: member.template };
    const fromControllers = spec.taints?.filter(({ key }) => key.startsWith('node.kubernetes.io/')) ?? [];
    return {
      metadata: { ...metadata, labels: expected.metadata.labels, annotations },
      spec: { ...spec, taints: [...member.group.taints, ...fromControllers] },
      status,
    };
  });
}
