// Builds the changed pods and nodes of a trial. The inputs are shared between trials, and are never modified.
import { randomUUID } from 'node:crypto';
import type { KubeObject } from '../../kube/objects.ts';
import { findCondition } from '../../kube/status.ts';
import type { NodeSelector } from '../../simulator/objects.ts';
import { FAILED_ANNOTATION, findToleration, type Taint, UNREACHABLE_TAINT } from '../../support/simulation.ts';

/** On a recreated pod: whether it will be Ready once it has a node. */
const READY_ANNOTATION = 'what-if.kubeling/ready';
const DRAINED_LABEL = 'what-if.kubeling/drained';
const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
const HOSTNAME_LABEL = 'kubernetes.io/hostname';
const GATED_CONDITION = {
  type: 'PodScheduled',
  status: 'False',
  reason: 'SchedulingGated',
  message: 'Scheduling is blocked due to non-empty scheduling gates',
};

export const isReadyPod = ({ metadata, status }: KubeObject): boolean =>
  (findCondition(status, 'Ready')?.status ?? metadata.annotations?.[READY_ANNOTATION]) === 'True';

/** The eviction controller never deletes such a pod from an unreachable node. */
export function toleratesFailure({ spec }: KubeObject): boolean {
  const toleration = findToleration(spec.tolerations, { key: UNREACHABLE_TAINT, effect: 'NoExecute' });
  return !!toleration && toleration.tolerationSeconds === undefined;
}

/** The node of a pod, or the one that a DaemonSet has created it for. */
export function getTargetNodeName({ spec }: KubeObject): string | undefined {
  const required: NodeSelector | undefined =
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return spec.nodeName ?? required?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0];
}

function renewMetadata({ metadata }: KubeObject, fields: Partial<KubeObject['metadata']>): KubeObject['metadata'] {
  const cleared = { managedFields: undefined, deletionTimestamp: undefined, deletionGracePeriodSeconds: undefined };
  return { ...metadata, ...cleared, uid: randomUUID(), ...fields };
}

/**
 * Returns the successor of a pod, without a node. It is a copy and not its owner's template, which lacks what webhooks
 * injected, such as a sidecar's requests.
 */
export function buildSuccessor(pod: KubeObject): KubeObject {
  const { metadata, spec } = pod;
  const willBeReady = !spec.nodeName || isReadyPod(pod);
  return {
    ...pod,
    metadata: renewMetadata(pod, {
      annotations: { [READY_ANNOTATION]: willBeReady ? 'True' : 'False', ...metadata.annotations },
    }),
    spec: { ...spec, nodeName: undefined, ephemeralContainers: undefined },
    status: { phase: 'Pending', conditions: spec.schedulingGates?.length ? [GATED_CONDITION] : undefined },
  };
}

export const toleratesCordon = ({ spec }: KubeObject): boolean =>
  !!findToleration(spec.tolerations, { key: CORDON_TAINT, effect: 'NoSchedule' });

const addTaints = ({ spec }: KubeObject, key: string, effects: string[]): Taint[] => [
  ...(spec.taints ?? []).filter((taint: Taint) => taint.key !== key),
  ...effects.map((effect) => ({ key, effect })),
];

/** Returns a pod that avoids the drained nodes, although it tolerates their cordon. */
export function excludeDrainedNodes(pod: KubeObject): KubeObject {
  const { affinity } = pod.spec;
  const required: NodeSelector | undefined = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const nodeSelectorTerms = (required?.nodeSelectorTerms ?? [{}]).map((term) => ({
    ...term,
    matchExpressions: [...(term.matchExpressions ?? []), { key: DRAINED_LABEL, operator: 'DoesNotExist' }],
  }));
  const nodeAffinity = {
    ...affinity?.nodeAffinity,
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms },
  };
  return { ...pod, spec: { ...pod.spec, affinity: { ...affinity, nodeAffinity } } };
}

export const buildCordonedNode = (node: KubeObject): KubeObject => ({
  ...node,
  metadata: { ...node.metadata, labels: { ...node.metadata.labels, [DRAINED_LABEL]: 'true' } },
  spec: {
    ...node.spec,
    unschedulable: true,
    taints: addTaints(node, CORDON_TAINT, ['NoSchedule']),
  },
});

/** The node stays in the cluster, as a failed one does. So its zone still counts for topology spread constraints. */
export const buildFailedNode = (node: KubeObject): KubeObject => ({
  ...node,
  metadata: { ...node.metadata, annotations: { ...node.metadata.annotations, [FAILED_ANNOTATION]: 'true' } },
  spec: { ...node.spec, taints: addTaints(node, UNREACHABLE_TAINT, ['NoSchedule', 'NoExecute']) },
  status: { ...node.status, conditions: [{ type: 'Ready', status: 'Unknown', reason: 'NodeStatusUnknown' }] },
});

/** Returns a node like `template`, its CSINode, which has its volume limits, and its DaemonSet and static pods. */
export function buildAddedNode(
  template: KubeObject,
  suffix: string,
  { nodePods, csiNode }: { nodePods: KubeObject[]; csiNode?: KubeObject },
): { node: KubeObject; csiNode?: KubeObject; pods: KubeObject[] } {
  const { metadata, spec, status } = template;
  const name = `${metadata.name.slice(0, 62 - suffix.length).replace(/\W+$/, '')}-${suffix}`;
  // Storage drivers repeat the node's name in labels of their own.
  const labels = Object.entries(metadata.labels ?? {}).map(([key, value]) => [
    key,
    key === HOSTNAME_LABEL || value === metadata.name ? name : value,
  ]);
  const matchFields = [{ key: 'metadata.name', operator: 'In', values: [name] }];
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } };
  return {
    node: {
      ...template,
      metadata: renewMetadata(template, { name, labels: Object.fromEntries(labels) }),
      spec: { taints: spec.taints },
      status: { ...status, addresses: undefined, images: undefined },
    },
    csiNode: csiNode && { ...csiNode, metadata: renewMetadata(csiNode, { name, ownerReferences: undefined }) },
    pods: nodePods.map((pod) => ({
      ...pod,
      metadata: renewMetadata(pod, { name: `${pod.metadata.name}-${suffix}` }),
      spec: { ...pod.spec, nodeName: name, affinity: { ...pod.spec.affinity, nodeAffinity } },
    })),
  };
}
