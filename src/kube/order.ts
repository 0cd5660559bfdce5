import { isCrd } from './crds.ts';
import type { KubeObject } from './objects.ts';
import { getApiGroup } from './resources.ts';

/** Kinds that admission plugins read when a workload or claim is created, and kinds that workloads reference. */
const PREREQUISITES = new Set([
  'ClusterRole',
  'ConfigMap',
  'IngressClass',
  'LimitRange',
  'PodSecurityPolicy',
  'PriorityClass',
  'ResourceQuota',
  'Role',
  'RuntimeClass',
  'ServiceAccount',
  'StorageClass',
]);
/**
 * A token Secret is deleted at once if its service account is missing. A Service counts against a quota, and pods that
 * arrive while its Endpoints are being created make that controller create them twice.
 */
const DEPENDENT_PREREQUISITES = new Set(['ClusterRoleBinding', 'RoleBinding', 'Secret', 'Service']);
/** These would send the other objects to a server that does not run yet. */
const INTERCEPTING_GROUPS = new Set(['admissionregistration.k8s.io', 'apiregistration.k8s.io']);

function getApplyStage(object: KubeObject): number {
  const group = getApiGroup(object.apiVersion);
  if (isCrd(object) || (object.kind === 'Namespace' && !group)) return 0;
  if (INTERCEPTING_GROUPS.has(group)) return 4;
  const builtIn = !group.includes('.') || group.endsWith('.k8s.io');
  if (builtIn && PREREQUISITES.has(object.kind)) return 1;
  return builtIn && DEPENDENT_PREREQUISITES.has(object.kind) ? 2 : 3;
}

/** Groups objects into sequential stages. The objects of one stage can be applied concurrently. */
export function groupByApplyStage(objects: KubeObject[]): KubeObject[][] {
  const stages = Map.groupBy(objects, getApplyStage);
  return [...stages].sort(([left], [right]) => left - right).map(([, stage]) => stage);
}
