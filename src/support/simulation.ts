// The types and constants that the simulator shares with its clients.
import type { Networking } from './networks.ts';

export const OUTCOMES = ['ready', 'never-ready', 'succeed', 'fail', 'crash-loop', 'image-pull-error', 'oom'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** A shorter restart back-off would overload the apiserver with status writes. */
export const MIN_RESTART_DELAY_MS = 100;

export const NODES_PATH = '/api/v1/nodes';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/**
 * When most nodes are unreachable, the node lifecycle controller assumes a network partition and evicts nothing. It
 * excludes nodes with this label from that count (`isNodeExcludedFromDisruptionChecks`), so a single node can fail too.
 */
export const EXCLUDE_DISRUPTION_LABEL = 'node.kubernetes.io/exclude-disruption';

export const DEFAULT_NODE_CAPACITY: Record<string, string> = {
  cpu: '32',
  memory: '256Gi',
  pods: '110',
  'ephemeral-storage': '1Ti',
};

export interface NodeGroup {
  name: string;
  count: number;
  cpu: string;
  memory: string;
  pods: number;
  labels: Record<string, string>;
  zones: string[];
  taints: Taint[];
  resources: Record<string, string>;
  /** Subtracted from capacity to compute allocatable. */
  reserved?: Record<string, string>;
  real?: boolean;
  ports?: { nodePort: number; hostPort: number }[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

/** A pod selector and a script. Durations are in milliseconds. */
export interface StoredRule {
  namespace?: string;
  labels?: Record<string, string>;
  image?: string;
  outcome?: Outcome;
  startDelay?: number;
  runTime?: number;
  restartDelay?: number;
  stopDelay?: number;
  exitCode?: number;
  logs?: string;
  cpu?: string;
  memory?: string;
  kubeletChecks?: boolean;
  webhooks?: 'allow' | 'refuse';
  /** Kubernetes objects. */
  creates?: object[];
}

/** A rule that was added at run time. */
export interface RuleEntry {
  id: string;
  rule: StoredRule;
  /** The simulator records whether the rule matches a pod. */
  isTracked?: boolean;
}

/** The response to `GET /rules?id=ID`. */
export interface RuleUsage {
  /** The rule is in effect, is tracked, and has matched no pod. */
  isUnmatched: boolean;
  /** Images of the pods that were compared with the rule. */
  images: string[];
}

/** The content of simulator.json. Cluster records store it, so a new field must be optional. */
export interface SimulatorConfig {
  listen: { host: string; port: number };
  /** The address at which the apiserver connects to the simulator. */
  advertise: { host: string; port: number };
  /** The URL of the apiserver. */
  server: string;
  /** Paths. */
  files: { cert: string; key: string; ca: string; frontProxyCa: string; gatewayCaCert: string; gatewayCaKey: string };
  kubeVersion: string;
  declaredFeatures?: string[];
  networking: Networking;
  /** The controller-manager allocates the pod CIDRs of nodes. */
  rangesAreAssigned: boolean;
  /** The controller-manager's `node-monitor-grace-period`. */
  gracePeriodMs: number;
  defaultStorageClass: boolean;
  /** The apiserver sends its calls to Services, pods and kubelets through the simulator. */
  hasGateway?: boolean;
  /** The apiserver has `enable-aggregator-routing`, with which it refuses an ExternalName Service. */
  routesToEndpoints?: boolean;
  /** The simulator runs on the user's machine, and can dial the user's processes. */
  sharesLoopback?: boolean;
  hasRealNodes?: boolean;
  provisioners?: string[];
  loadBalancers?: boolean;
  nodeImages?: boolean;
  podRules: StoredRule[];
}

/** The body of a PUT to `/nodes`, whose response lists the removed nodes. With `prune`, all other groups are removed. */
export interface NodesRequest {
  groups: NodeGroup[];
  prune: boolean;
  /** Changes and removes no node, and creates only those that the pod subnet has free CIDRs for. */
  createOnly?: boolean;
}

export const SYSTEM_NAMESPACE = 'kube-system';
export const SIMULATOR_SERVICE = 'kubeling-simulator';
export const SERVICE_PATH = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/services/${SIMULATOR_SERVICE}`;
export const METRICS_API_SERVICE = 'v1beta1.metrics.k8s.io';
export const API_SERVICES_PATH = '/apis/apiregistration.k8s.io/v1/apiservices';
export const METRICS_API_SERVICE_PATH = `${API_SERVICES_PATH}/${METRICS_API_SERVICE}`;

/** The rules added at run time are the JSON list under `RULES_KEY`, whose name includes the format's version. */
export const RULES_CONFIG_MAP = 'kubeling-pod-rules';
export const RULES_KEY = 'rules.v1.json';
export const SYSTEM_CONFIG_MAPS = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/configmaps`;

export const GROUP_LABEL = 'kubeling/group';
export const TEMPLATE_ANNOTATION = 'kubeling/template';
export const SIMULATE_LABEL = 'kubeling/simulate';
export const FAILED_ANNOTATION = 'kubeling/failed';
export const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
export const UNREACHABLE_TAINT = 'node.kubernetes.io/unreachable';
/** On a pod whose default toleration was shortened for a failed node: the new `tolerationSeconds`. */
export const EVICT_AFTER_ANNOTATION = 'kubeling/evict-after-seconds';

export interface Toleration extends Partial<Taint> {
  operator?: string;
  tolerationSeconds?: number;
}

/** Returns the first toleration that matches the taint, which is the one that the eviction controller uses. */
export const findToleration = (tolerations: Toleration[] | undefined, taint: Taint): Toleration | undefined =>
  tolerations?.find(
    ({ key, effect, operator, value = '' }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
