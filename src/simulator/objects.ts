// The fields that the simulator reads and writes, as JSON. Fields that the apiserver always defaults are required.

import type { Metadata } from '../kube/objects.ts';
import { type Condition, listContainerStatuses } from '../kube/status.ts';
import type { Taint, Toleration } from '../support/simulation.ts';

export interface Stored {
  metadata: Metadata & { managedFields?: object[] };
}

export type ResourceList = Record<string, string>;

export interface ResourceRequirements {
  requests?: ResourceList;
  limits?: ResourceList;
}

export interface ObjectReference {
  name: string;
  optional?: boolean;
}

export interface ResourceFieldSelector {
  containerName?: string;
}

export interface EnvVar {
  name: string;
  value?: string;
  valueFrom?: {
    secretKeyRef?: ObjectReference & { key: string };
    configMapKeyRef?: ObjectReference & { key: string };
    resourceFieldRef?: ResourceFieldSelector;
    fieldRef?: { fieldPath: string };
  };
}

export interface ContainerPort {
  name?: string;
  containerPort?: number;
  hostPort?: number;
  hostIP?: string;
  protocol?: string;
}

export interface Probe {
  httpGet?: { port: number | string };
  tcpSocket?: { port: number | string };
}

export interface SecurityContext {
  runAsNonRoot?: boolean;
  runAsUser?: number;
  sysctls?: { name: string }[];
}

export interface Container {
  name: string;
  image: string;
  imagePullPolicy?: string;
  command?: string[];
  args?: string[];
  env?: EnvVar[];
  envFrom?: { prefix?: string; secretRef?: ObjectReference; configMapRef?: ObjectReference }[];
  ports?: ContainerPort[];
  volumeMounts?: { name: string; subPathExpr?: string }[];
  volumeDevices?: { name: string }[];
  startupProbe?: Probe;
  readinessProbe?: Probe;
  livenessProbe?: Probe;
  securityContext?: SecurityContext;
  restartPolicy?: string;
  restartPolicyRules?: { action: string; exitCodes?: { operator: string; values?: number[] } }[];
  resizePolicy?: { resourceName: string; restartPolicy: string }[];
  resources?: ResourceRequirements;
}

export interface KeyProjection extends Partial<ObjectReference> {
  secretName?: string;
  items?: { key: string }[];
}

export interface VolumeProjection {
  secret?: KeyProjection;
  configMap?: KeyProjection;
  downwardAPI?: { items?: { resourceFieldRef?: ResourceFieldSelector }[] };
}

export interface Volume extends VolumeProjection {
  name: string;
  projected?: { sources?: VolumeProjection[] };
  persistentVolumeClaim?: { claimName: string };
  ephemeral?: object;
  csi?: { driver: string };
}

export interface NodeSelectorRequirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface NodeSelector {
  nodeSelectorTerms: { matchExpressions?: NodeSelectorRequirement[]; matchFields?: NodeSelectorRequirement[] }[];
}

export interface Termination {
  exitCode: number;
  reason: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
  containerID?: string;
}

export interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: Termination;
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  containerID?: string;
  state: ContainerState;
  lastState?: ContainerState;
  restartCount: number;
  ready: boolean;
  started?: boolean;
  resources?: ResourceRequirements;
  allocatedResources?: ResourceList;
}

export interface PodStatus {
  phase: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  startTime?: string;
  hostIP?: string;
  hostIPs?: { ip: string }[];
  podIP?: string;
  podIPs?: { ip: string }[];
  conditions?: Condition[];
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
  ephemeralContainerStatuses?: ContainerStatus[];
}

export interface Pod extends Stored {
  spec: {
    nodeName: string;
    restartPolicy: string;
    containers: Container[];
    initContainers?: Container[];
    ephemeralContainers?: Container[];
    readinessGates?: { conditionType: string }[];
    activeDeadlineSeconds?: number;
    hostNetwork?: boolean;
    hostname?: string;
    subdomain?: string;
    setHostnameAsFQDN?: boolean;
    volumes?: Volume[];
    imagePullSecrets?: { name?: string }[];
    securityContext?: SecurityContext;
    os?: { name: string };
    nodeSelector?: Record<string, string>;
    affinity?: { nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector } };
    tolerations?: Toleration[];
    priority?: number;
    overhead?: ResourceList;
    resources?: ResourceRequirements;
  };
  status: PodStatus;
}

export interface NodeStatus {
  conditions?: Condition[];
  addresses?: { type: string; address: string }[];
  daemonEndpoints?: { kubeletEndpoint?: { Port: number } };
  capacity?: Record<string, string>;
  allocatable?: Record<string, string>;
  nodeInfo?: Record<string, string>;
  declaredFeatures?: string[];
  images?: { names?: string[] }[];
}

export interface Node extends Stored {
  spec: { podCIDR?: string; podCIDRs?: string[]; taints?: (Taint & { timeAdded?: string })[] };
  status: NodeStatus;
}

/** `NAMESPACE/NAME`, or the name alone. */
export const getObjectKey = ({ metadata: { namespace, name } }: Stored): string =>
  namespace ? `${namespace}/${name}` : name;

export const getPodPath = (key: string): string => `/api/v1/namespaces/${key.replace('/', '/pods/')}`;

export const listContainers = ({ spec }: Pod): Container[] => [
  ...(spec.initContainers ?? []),
  ...spec.containers,
  ...(spec.ephemeralContainers ?? []),
];

export const findContainerStatus = (status: PodStatus, name: string): ContainerStatus | undefined =>
  listContainerStatuses(status).find((container) => container.name === name);

export const hasStarted = ({ state, lastState }: ContainerStatus): boolean =>
  Boolean(state.running ?? state.terminated ?? lastState?.terminated);

export const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === 'Always';

/** The form in which a kubelet's messages name a pod. */
export const formatPodName = ({ metadata: { name, namespace, uid } }: Pod): string => `${name}_${namespace}(${uid})`;

export function getDeploymentName({ metadata: { ownerReferences, labels } }: Pod): string | undefined {
  const suffix = `-${labels?.['pod-template-hash']}`;
  const owner = ownerReferences?.find(({ kind, name }) => kind === 'ReplicaSet' && name.endsWith(suffix));
  return owner?.name.slice(0, -suffix.length);
}
