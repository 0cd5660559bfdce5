// The type of an object, inferred from the way a call names it.
import type * as k8s from '#kubernetes-types';
import type { KubeObject, Metadata } from '../kube/objects.ts';

/** `T` as JSON carries it: the timestamps that @kubernetes/client-node types as Date are strings. */
export type Serialized<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Serialized<T[K]> } : T;

/** A model with the fields that the apiserver always returns. */
type Stored<Kind extends string, Model> = Omit<Model, 'kind' | 'metadata' | 'spec' | 'status'> &
  Required<Pick<Model, keyof Model & ('spec' | 'status')>> & {
    apiVersion: string;
    kind: Kind;
    metadata: k8s.V1ObjectMeta & Metadata;
  };

/** `Names` are the plural and the short names that kubectl accepts. */
type Entry<Kind extends string, Group extends string, Names extends string, Model> = {
  kind: Kind;
  names: Names | Lowercase<Kind> | (Group extends '' ? never : `${Names | Lowercase<Kind>}.${Group}`);
  object: Stored<Kind, Model>;
};

type Admission = 'admissionregistration.k8s.io';
type Networking = 'networking.k8s.io';
type Rbac = 'rbac.authorization.k8s.io';
type Storage = 'storage.k8s.io';
type Resource = 'resource.k8s.io';

// biome-ignore format: one kind in each line
type BuiltInKind =
  | Entry<'ConfigMap', '', 'configmaps' | 'cm', k8s.V1ConfigMap>
  | Entry<'Endpoints', '', 'ep', k8s.V1Endpoints>
  | Entry<'Event', '', 'events' | 'ev', k8s.CoreV1Event>
  | Entry<'LimitRange', '', 'limitranges' | 'limits', k8s.V1LimitRange>
  | Entry<'Namespace', '', 'namespaces' | 'ns', k8s.V1Namespace>
  | Entry<'Node', '', 'nodes' | 'no', k8s.V1Node>
  | Entry<'PersistentVolume', '', 'persistentvolumes' | 'pv', k8s.V1PersistentVolume>
  | Entry<'PersistentVolumeClaim', '', 'persistentvolumeclaims' | 'pvc', k8s.V1PersistentVolumeClaim>
  | Entry<'Pod', '', 'pods' | 'po', k8s.V1Pod>
  | Entry<'PodTemplate', '', 'podtemplates', k8s.V1PodTemplate>
  | Entry<'ReplicationController', '', 'replicationcontrollers' | 'rc', k8s.V1ReplicationController>
  | Entry<'ResourceQuota', '', 'resourcequotas' | 'quota', k8s.V1ResourceQuota>
  | Entry<'Secret', '', 'secrets', k8s.V1Secret>
  | Entry<'Service', '', 'services' | 'svc', k8s.V1Service>
  | Entry<'ServiceAccount', '', 'serviceaccounts' | 'sa', k8s.V1ServiceAccount>
  | Entry<'ControllerRevision', 'apps', 'controllerrevisions', k8s.V1ControllerRevision>
  | Entry<'DaemonSet', 'apps', 'daemonsets' | 'ds', k8s.V1DaemonSet>
  | Entry<'Deployment', 'apps', 'deployments' | 'deploy', k8s.V1Deployment>
  | Entry<'ReplicaSet', 'apps', 'replicasets' | 'rs', k8s.V1ReplicaSet>
  | Entry<'StatefulSet', 'apps', 'statefulsets' | 'sts', k8s.V1StatefulSet>
  | Entry<'CronJob', 'batch', 'cronjobs' | 'cj', k8s.V1CronJob>
  | Entry<'Job', 'batch', 'jobs', k8s.V1Job>
  | Entry<'HorizontalPodAutoscaler', 'autoscaling', 'horizontalpodautoscalers' | 'hpa', k8s.V2HorizontalPodAutoscaler>
  | Entry<'PodDisruptionBudget', 'policy', 'poddisruptionbudgets' | 'pdb', k8s.V1PodDisruptionBudget>
  | Entry<'Lease', 'coordination.k8s.io', 'leases', k8s.V1Lease>
  | Entry<'EndpointSlice', 'discovery.k8s.io', 'endpointslices', k8s.V1EndpointSlice>
  | Entry<'PriorityClass', 'scheduling.k8s.io', 'priorityclasses' | 'pc', k8s.V1PriorityClass>
  | Entry<'RuntimeClass', 'node.k8s.io', 'runtimeclasses', k8s.V1RuntimeClass>
  | Entry<'CertificateSigningRequest', 'certificates.k8s.io', 'certificatesigningrequests' | 'csr', k8s.V1CertificateSigningRequest>
  | Entry<'CustomResourceDefinition', 'apiextensions.k8s.io', 'customresourcedefinitions' | 'crd' | 'crds', k8s.V1CustomResourceDefinition>
  | Entry<'APIService', 'apiregistration.k8s.io', 'apiservices', k8s.V1APIService>
  | Entry<'Ingress', Networking, 'ingresses' | 'ing', k8s.V1Ingress>
  | Entry<'IngressClass', Networking, 'ingressclasses', k8s.V1IngressClass>
  | Entry<'NetworkPolicy', Networking, 'networkpolicies' | 'netpol', k8s.V1NetworkPolicy>
  | Entry<'ClusterRole', Rbac, 'clusterroles', k8s.V1ClusterRole>
  | Entry<'ClusterRoleBinding', Rbac, 'clusterrolebindings', k8s.V1ClusterRoleBinding>
  | Entry<'Role', Rbac, 'roles', k8s.V1Role>
  | Entry<'RoleBinding', Rbac, 'rolebindings', k8s.V1RoleBinding>
  | Entry<'CSIDriver', Storage, 'csidrivers', k8s.V1CSIDriver>
  | Entry<'CSINode', Storage, 'csinodes', k8s.V1CSINode>
  | Entry<'StorageClass', Storage, 'storageclasses' | 'sc', k8s.V1StorageClass>
  | Entry<'VolumeAttachment', Storage, 'volumeattachments', k8s.V1VolumeAttachment>
  | Entry<'DeviceClass', Resource, 'deviceclasses', k8s.V1DeviceClass>
  | Entry<'ResourceClaim', Resource, 'resourceclaims', k8s.ResourceV1ResourceClaim>
  | Entry<'ResourceSlice', Resource, 'resourceslices', k8s.V1ResourceSlice>
  | Entry<'MutatingWebhookConfiguration', Admission, 'mutatingwebhookconfigurations', k8s.V1MutatingWebhookConfiguration>
  | Entry<'ValidatingAdmissionPolicy', Admission, 'validatingadmissionpolicies', k8s.V1ValidatingAdmissionPolicy>
  | Entry<'ValidatingAdmissionPolicyBinding', Admission, 'validatingadmissionpolicybindings', k8s.V1ValidatingAdmissionPolicyBinding>
  | Entry<'ValidatingWebhookConfiguration', Admission, 'validatingwebhookconfigurations', k8s.V1ValidatingWebhookConfiguration>;

type FindByName<Name extends string, Candidate = BuiltInKind> = Candidate extends BuiltInKind
  ? Name extends Candidate['names']
    ? Candidate['object']
    : never
  : never;

/** The type of a built-in kind by any name that kubectl accepts, such as `Deployment` or `deploy`; otherwise KubeObject. */
export type ObjectOfKind<Kind extends string> = [FindByName<Lowercase<Kind>>] extends [never]
  ? KubeObject
  : FindByName<Lowercase<Kind>>;

/** A custom resource can share a built-in kind's name, so an object reference is typed only if it was typed itself. */
type ObjectOfRef<Ref> = Ref extends `${infer Kind}/${string}`
  ? ObjectOfKind<Kind>
  : Ref extends { kind: infer Kind extends BuiltInKind['kind']; metadata: Metadata }
    ? keyof ObjectOfKind<Kind> extends keyof Ref
      ? ObjectOfKind<Kind>
      : KubeObject
    : KubeObject;

declare const inferred: unique symbol;

/** The default of a method's type parameter: the caller named no type. */
export type Inferred = typeof inferred;

/** The caller's type `T` if there is one, and otherwise the type that `Ref` names. */
export type ResolvedObject<T, Ref> = [T] extends [Inferred] ? ObjectOfRef<Ref> : T extends unknown ? Serialized<T> : T;

/** A merge patch or strategic merge patch of `T`. Null deletes a field, and `$` starts a directive. */
export type MergePatch<T> = T extends readonly (infer Item)[]
  ? readonly MergePatch<Item>[]
  : T extends object
    ? string extends keyof T
      ? { [K in keyof T]?: MergePatch<T[K]> | null }
      : { [K in keyof T]?: MergePatch<T[K]> | null } & { [directive: `$${string}`]: unknown }
    : T;

export interface JsonPatchOperation {
  op: string;
  path: string;
  from?: string;
  value?: unknown;
}
