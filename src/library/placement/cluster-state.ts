import type { ControlPlane } from '../../cluster/control-plane.ts';
import { type ApiClient, type CallOptions, ignoreStatus } from '../../kube/api.ts';
import { listPages } from '../../kube/list-watch.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getResourcePath, type Resource, STABLE_RESOURCES } from '../../kube/resources.ts';
import { traceStep } from '../../support/debug.ts';
import { listSchedulerNames } from './components.ts';

/** The objects that a placement is computed from. */
export interface ClusterState {
  nodes: KubeObject[];
  pods: KubeObject[];
  /** The objects of built-in kinds that create pods or ReplicaSets. */
  workloads: KubeObject[];
  schedulerNames: Set<string>;
}

const WORKLOAD_KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'ReplicationController'];

const RESOURCES: Resource[] = [
  ...STABLE_RESOURCES,
  { apiVersion: 'v1', kind: 'ReplicationController', plural: 'replicationcontrollers', namespaced: true },
  { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', plural: 'storageclasses', namespaced: false },
  { apiVersion: 'storage.k8s.io/v1', kind: 'CSINode', plural: 'csinodes', namespaced: false },
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets', namespaced: true },
  { apiVersion: 'policy/v1beta1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets', namespaced: true },
];

/** Lists a built-in kind in all namespaces, in the first of its versions that the cluster serves. */
export async function listKind(api: ApiClient, kind: string, options: CallOptions): Promise<KubeObject[]> {
  const resources = RESOURCES.filter((resource) => resource.kind === kind);
  for (const resource of resources) {
    const { apiVersion } = resource;
    const request = Array.fromAsync(listPages<KubeObject>(api, getResourcePath(resource), options));
    const pages = await (resource === resources.at(-1) ? request : request.catch(ignoreStatus(404)));
    if (pages) return pages.flatMap(({ items }) => items.map((item) => Object.assign(item, { apiVersion, kind })));
  }
  throw new Error(`listKind has no resource for the kind ${kind}.`);
}

export const readClusterState = (controlPlane: ControlPlane, signal: AbortSignal): Promise<ClusterState> =>
  traceStep('list nodes, pods and workloads', async () => {
    const api = await controlPlane.getApiClient();
    const [nodes = [], pods = [], ...workloads] = await Promise.all(
      ['Node', 'Pod', ...WORKLOAD_KINDS].map((kind) => listKind(api, kind, { signal })),
    );
    return { nodes, pods, workloads: workloads.flat(), schedulerNames: listSchedulerNames(controlPlane) };
  });
