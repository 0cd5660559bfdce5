/** A kind of object, in one API version, as discovery describes it. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  singular?: string;
  shortNames?: string[];
}

export const getApiRoot = (apiVersion: string): string =>
  apiVersion === 'v1' ? '/api/v1' : `/apis/${encodeURI(apiVersion)}`;

export const getApiGroup = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** Returns the path of an object, or without `name` of a collection. Without `namespace`, it spans all namespaces. */
export function getResourcePath(resource: Resource, namespace?: string, name?: string): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${getApiRoot(resource.apiVersion)}${scope}/${resource.plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

const defineResources = (apiVersion: string, namespaced: boolean, kinds: Record<string, string>): Resource[] =>
  Object.entries(kinds).map(([kind, names]) => {
    const [plural = '', ...shortNames] = names.split(' ');
    return { apiVersion, kind, plural, namespaced, shortNames };
  });

/** Kinds that every supported Kubernetes serves in these versions, so that using them needs no discovery. */
export const STABLE_RESOURCES: Resource[] = [
  ...defineResources('v1', false, {
    Namespace: 'namespaces ns',
    Node: 'nodes no',
    PersistentVolume: 'persistentvolumes pv',
  }),
  ...defineResources('v1', true, {
    ConfigMap: 'configmaps cm',
    Endpoints: 'endpoints ep',
    Event: 'events ev',
    LimitRange: 'limitranges limits',
    PersistentVolumeClaim: 'persistentvolumeclaims pvc',
    Pod: 'pods po',
    ResourceQuota: 'resourcequotas quota',
    Secret: 'secrets',
    Service: 'services svc',
    ServiceAccount: 'serviceaccounts sa',
  }),
  ...defineResources('apps/v1', true, {
    DaemonSet: 'daemonsets ds',
    Deployment: 'deployments deploy',
    ReplicaSet: 'replicasets rs',
    StatefulSet: 'statefulsets sts',
  }),
  ...defineResources('batch/v1', true, { Job: 'jobs' }),
  ...defineResources('rbac.authorization.k8s.io/v1', true, { Role: 'roles', RoleBinding: 'rolebindings' }),
  ...defineResources('rbac.authorization.k8s.io/v1', false, {
    ClusterRole: 'clusterroles',
    ClusterRoleBinding: 'clusterrolebindings',
  }),
  ...defineResources('admissionregistration.k8s.io/v1', false, {
    MutatingWebhookConfiguration: 'mutatingwebhookconfigurations',
    ValidatingWebhookConfiguration: 'validatingwebhookconfigurations',
  }),
  ...defineResources('apiextensions.k8s.io/v1', false, {
    CustomResourceDefinition: 'customresourcedefinitions crd crds',
  }),
  ...defineResources('apiregistration.k8s.io/v1', false, { APIService: 'apiservices' }),
  ...defineResources('scheduling.k8s.io/v1', false, { PriorityClass: 'priorityclasses pc' }),
  ...defineResources('coordination.k8s.io/v1', true, { Lease: 'leases' }),
];
