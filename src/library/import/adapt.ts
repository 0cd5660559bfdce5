// Changes what would make this cluster's components move, finish or delete an imported object, or call the source cluster.
import { isCrd } from '../../kube/crds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { findCondition, isFinished } from '../../kube/status.ts';
import { buildNodeLabels, buildNodeStatus } from '../../simulator/node-objects.ts';
import type { Node } from '../../simulator/objects.ts';
import { REAL_LABEL } from '../../support/real-nodes.ts';
import {
  FAILED_ANNOTATION,
  SIMULATE_LABEL,
  type SimulatorConfig,
  TEMPLATE_ANNOTATION,
} from '../../support/simulation.ts';
import { isNodePod } from '../placement/pods.ts';
import type { Inventory } from './inventory.ts';

const TEN_YEARS = '87600h';

const annotate = ({ metadata }: KubeObject, annotations: Record<string, string | undefined>): void => {
  metadata.annotations = { ...metadata.annotations, ...annotations } as Record<string, string>;
};

function adaptNode(node: KubeObject, { recorder }: Inventory, simulator: SimulatorConfig | undefined): void {
  const { metadata } = node;
  node.spec ??= {};
  // Nothing attaches volumes here.
  node.status = { ...node.status, volumesAttached: undefined, volumesInUse: undefined };
  annotate(node, {
    'volumes.kubernetes.io/controller-managed-attach-detach': undefined,
    [TEMPLATE_ANNOTATION]: undefined,
  });
  // The dump is of a kubeling cluster, whose node containers this cluster does not have.
  if (metadata.labels?.[REAL_LABEL]) for (const label of [REAL_LABEL, SIMULATE_LABEL]) delete metadata.labels[label];
  const isFailed = (findCondition(node.status, 'Ready')?.status ?? 'True') !== 'True';
  if (isFailed) {
    annotate(node, { [FAILED_ANNOTATION]: 'true' });
    recorder.addNote('changed', node, 'it was not Ready, so it is a failed node');
  }
  const stated = { ...node.status.capacity, ...node.status.allocatable };
  if (!stated.cpu || !stated.memory || !stated.pods)
    recorder.addNote('changed', node, 'it states no capacity for CPU, memory or pods, and gets the default');
  if (!simulator) return;
  // The simulator would otherwise write each node twice. Until then the apiserver would dial the source cluster's kubelet.
  metadata.labels = buildNodeLabels(metadata.name, metadata.labels, isFailed);
  node.status = buildNodeStatus(node as unknown as Node, [], isFailed, simulator);
  recorder.addNote('changed', node, 'it is simulated');
}

/** Scripts a bound pod so that the simulator keeps its phase and readiness. */
function preservePodStatus(pod: KubeObject): void {
  const { spec, status, metadata } = pod;
  if (status.phase === 'Pending') {
    status.initContainerStatuses = undefined;
    status.containerStatuses = undefined;
    annotate(pod, { 'kubeling/start-delay': TEN_YEARS });
    return;
  }
  const isReady = (findCondition(status, 'Ready')?.status ?? 'True') === 'True';
  if (!isReady || metadata.ownerReferences?.some(({ kind }) => kind === 'Job'))
    annotate(pod, { 'kubeling/outcome': isReady ? 'ready' : 'never-ready' });
  // A runtime reports the expanded image name, which the simulator would take for a change of the image.
  const containers: { name: string; image: string }[] = [...spec.containers, ...(spec.initContainers ?? [])];
  for (const each of [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])]) {
    each.image = containers.find(({ name }) => name === each.name)?.image ?? each.image;
    each.state ??= {};
  }
}

function adaptPod(pod: KubeObject, inventory: Inventory): void {
  const { recorder } = inventory;
  const { spec } = pod;
  const hasPhase = pod.status?.phase !== undefined;
  pod.status = { ...pod.status, phase: pod.status?.phase ?? 'Pending' };
  spec.priority ??= inventory.get('priorityclasses', spec.priorityClassName)?.value;
  if (spec.nodeName && !inventory.has('minions', spec.nodeName)) {
    // The pod garbage collector would delete it.
    if (isFinished(pod.status) || isNodePod(pod)) {
      inventory.skipPod(pod, 'its node is not in the input');
      return;
    }
    spec.nodeName = undefined;
    recorder.addNote('changed', pod, 'its node is not in the input, so it is scheduled again');
  }
  if (isFinished(pod.status)) return;
  if (spec.activeDeadlineSeconds) recorder.addNote('changed', pod, 'activeDeadlineSeconds is removed');
  spec.activeDeadlineSeconds = undefined;
  annotate(pod, { 'kubeling/kubelet-checks': 'false' });
  recorder.addNote('changed', pod, "annotations under kubeling/ keep its status, and turn off the kubelet's checks");
  // Without the source scheduler's condition, a wait for idle includes this scheduler's attempt.
  if (!spec.nodeName) pod.status = { phase: 'Pending', qosClass: pod.status.qosClass };
  else if (hasPhase) preservePodStatus(pod);
}

function adaptJob(job: KubeObject, { recorder }: Inventory): void {
  for (const field of ['ttlSecondsAfterFinished', 'activeDeadlineSeconds']) {
    if (job.spec[field] !== undefined) recorder.addNote('changed', job, `${field} is removed`);
    job.spec[field] = undefined;
  }
}

function adaptCronJob(cronJob: KubeObject, { recorder }: Inventory): void {
  if (!cronJob.spec?.suspend) recorder.addNote('changed', cronJob, 'it is suspended');
  cronJob.spec = { ...cronJob.spec, suspend: true };
}

/** The controller-manager deletes a released hostPath volume from the disk of this machine. */
function adaptVolume(volume: KubeObject, inventory: Inventory): void {
  const { hostPath, claimRef, persistentVolumeReclaimPolicy = 'Retain' } = volume.spec ?? {};
  const claim = inventory.get('persistentvolumeclaims', claimRef?.namespace, claimRef?.name);
  if (persistentVolumeReclaimPolicy === 'Retain' || (!hostPath && claim && claim.metadata.uid === claimRef.uid)) return;
  volume.spec.persistentVolumeReclaimPolicy = 'Retain';
  inventory.recorder.addNote('changed', volume, 'its reclaim policy is Retain');
}

function adaptCrd(crd: KubeObject, { recorder }: Inventory): void {
  if (crd.spec?.conversion?.strategy !== 'Webhook') return;
  crd.spec.conversion = { strategy: 'None' };
  recorder.addNote('changed', crd, 'its conversion webhook is removed');
}

function adaptSecret(secret: KubeObject): void {
  for (const [key, text] of Object.entries<string>(secret.stringData ?? {}))
    secret.data = { ...secret.data, [key]: Buffer.from(text).toString('base64') };
  secret.stringData = undefined;
}

function adaptNamespace(namespace: KubeObject): void {
  namespace.spec = { finalizers: ['kubernetes'] };
  namespace.status = { phase: 'Active' };
}

const ADAPTERS = new Map([
  ['Node', adaptNode],
  ['Pod', adaptPod],
  ['Job', adaptJob],
  ['CronJob', adaptCronJob],
  ['PersistentVolume', adaptVolume],
  ['Secret', adaptSecret],
  ['Namespace', adaptNamespace],
]);

export function adaptObjects(inventory: Inventory, simulator: SimulatorConfig | undefined): void {
  for (const { object, isCustom } of inventory.items.values()) {
    if (isCrd(object)) adaptCrd(object, inventory);
    else if (!isCustom) ADAPTERS.get(object.kind)?.(object, inventory, simulator);
  }
}
