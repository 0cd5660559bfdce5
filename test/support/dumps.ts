// Objects as a dump of a real cluster has them: with UIDs, owners and status.
import { randomUUID } from 'node:crypto';
import type { KubeObject } from 'kubeling';

export const ZONE = 'topology.kubernetes.io/zone';
const TIME = '2025-01-01T00:00:00Z';
const HASH = '5d8f7c9b64';

const buildMetadata = (name: string, fields = {}) => ({ name, uid: randomUUID(), creationTimestamp: TIME, ...fields });
const buildCondition = (type: string, status = 'True') => ({ type, status, lastTransitionTime: TIME });
const referTo = ({ apiVersion, kind, metadata: { name, uid } }: KubeObject) => [
  { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true },
];

let nodeIndex = 0;
let podIndex = 0;

export function buildNode(
  name: string,
  zone: string,
  { labels = {}, resources = {}, ready = 'True' } = {},
): KubeObject {
  const allocatable = { cpu: '4', memory: '16Gi', pods: '110', 'ephemeral-storage': '100Gi', ...resources };
  const subnet = `${++nodeIndex >> 8}.${nodeIndex % 256}`;
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: buildMetadata(name, { labels: { 'kubernetes.io/hostname': name, [ZONE]: zone, ...labels } }),
    spec: { podCIDR: `10.${subnet}.0/24`, podCIDRs: [`10.${subnet}.0/24`] },
    status: {
      capacity: allocatable,
      allocatable,
      addresses: [{ type: 'InternalIP', address: `192.168.${subnet}` }],
      conditions: [buildCondition('Ready', ready)],
    },
  };
}

export const buildPodSpec = (requests: Record<string, string>, fields = {}) => ({
  containers: [{ name: 'app', image: 'app:1', resources: { requests, limits: requests } }],
  ...fields,
});

/** A Running pod. */
export function buildPod(name: string, node: KubeObject, spec: KubeObject['spec'], metadata = {}): KubeObject {
  const types = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  const tolerations = ['not-ready', 'unreachable'].map((key) => ({
    key: `node.kubernetes.io/${key}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 300,
  }));
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: buildMetadata(name, { namespace: 'default', ...metadata }),
    spec: { tolerations, ...spec, nodeName: node.metadata.name },
    status: {
      phase: 'Running',
      startTime: TIME,
      hostIP: node.status.addresses[0].address,
      podIP: `100.64.${++podIndex >> 8}.${podIndex % 256}`,
      conditions: types.map((type) => buildCondition(type)),
      containerStatuses: spec.containers.map(({ name, image }: { name: string; image: string }) => ({
        ...{ name, image: `docker.io/library/${image}`, imageID: image, containerID: `containerd://${podIndex}` },
        ...{ ready: true, started: true, restartCount: 0, state: { running: { startedAt: TIME } } },
      })),
    },
  };
}

/** A workload with one pod on each of `nodes`. The pods come last. */
export function buildWorkload(kind: string, name: string, nodes: KubeObject[], spec: object): KubeObject[] {
  const buildOwner = (kind: string, name: string, labels: object, metadata = {}): KubeObject => {
    const replicas = kind === 'DaemonSet' ? undefined : nodes.length;
    const annotations = { 'deployment.kubernetes.io/revision': '1' };
    return {
      apiVersion: 'apps/v1',
      kind,
      metadata: buildMetadata(name, { namespace: 'default', labels, annotations, generation: 1, ...metadata }),
      spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    };
  };
  const workload = buildOwner(kind, name, { app: name });
  const labels = kind === 'Deployment' ? { app: name, 'pod-template-hash': HASH } : { app: name };
  const owner =
    kind === 'Deployment'
      ? buildOwner('ReplicaSet', `${name}-${HASH}`, labels, { ownerReferences: referTo(workload) })
      : workload;
  const pods = nodes.map((node, index) =>
    buildPod(`${name}-${index}`, node, spec, { labels, ownerReferences: referTo(owner) }),
  );
  return [...new Set([workload, owner]), ...pods];
}

/** A bound claim, and its volume in `zone`. */
export function buildZonalVolume(name: string, zone: string): KubeObject[] {
  const shared = { accessModes: ['ReadWriteOnce'], storageClassName: 'zonal' };
  const metadata = buildMetadata(name, {
    namespace: 'default',
    annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
  });
  const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }];
  return [
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata,
      spec: { ...shared, volumeName: `pv-${name}`, resources: { requests: { storage: '1Gi' } } },
      status: { phase: 'Bound', capacity: { storage: '1Gi' } },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: buildMetadata(`pv-${name}`),
      spec: {
        ...shared,
        capacity: { storage: '1Gi' },
        csi: { driver: 'disk.example.com', volumeHandle: name },
        claimRef: { namespace: 'default', name, uid: metadata.uid },
        nodeAffinity: { required: { nodeSelectorTerms } },
        persistentVolumeReclaimPolicy: 'Delete',
      },
      status: { phase: 'Bound' },
    },
  ];
}

/** Nodes in three zones, each half full with 10 pods, in Deployments of 100. */
export function buildLargeDump(nodeCount: number): KubeObject[] {
  const nodes = Array.from({ length: nodeCount }, (_, index) => buildNode(`node-${index}`, 'abc'.charAt(index % 3)));
  // The TTL controller has annotated every node of a real cluster.
  const ttl = nodeCount <= 100 ? '0' : nodeCount <= 500 ? '15' : '30';
  for (const { metadata } of nodes) metadata.annotations = { 'node.alpha.kubernetes.io/ttl': ttl };
  const spec = buildPodSpec({ cpu: '200m', memory: '512Mi' });
  const podNodes = Array.from({ length: 10 }, () => nodes).flat();
  const workloads = Array.from({ length: Math.ceil(podNodes.length / 100) }, (_, index) =>
    buildWorkload('Deployment', `app-${index}`, podNodes.slice(index * 100, (index + 1) * 100), spec),
  );
  return [...nodes, ...workloads.flat()];
}
