// Decides which objects of a dump are imported, and under which etcd keys.
import { buildKey, CRD_PREFIX, getBuiltInPrefix } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import { isCrd } from '../../kube/crds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getApiGroup, type Resource } from '../../kube/resources.ts';
import { TOKEN_TYPE } from '../../snapshot/identity.ts';
import type { ImportRecorder } from './report.ts';

export interface ImportItem {
  key: string;
  object: KubeObject;
  resource: Resource;
  /** Its kind is defined by a CustomResourceDefinition. */
  isCustom: boolean;
}

const defineReason = (reason: string, ...kinds: string[]) => kinds.map((kind) => [kind, reason] as const);

const SKIPPED_KINDS = new Map([
  ...defineReason(
    'the apiserver would call a server that does not run here',
    ...['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration', 'APIService'],
  ),
  ...defineReason('it would scale its target by simulated usage', 'HorizontalPodAutoscaler'),
  ...defineReason("it has the source cluster's addresses", 'Endpoints', 'EndpointSlice', 'IPAddress', 'ServiceCIDR'),
  ...defineReason(
    "it is transient state of the source cluster's components",
    ...['Event', 'Lease', 'ComponentStatus', 'NodeMetrics', 'PodMetrics', 'VolumeAttachment', 'Binding'],
    ...['CertificateSigningRequest', 'ClusterTrustBundle', 'FlowSchema', 'PriorityLevelConfiguration'],
  ),
]);

/** Kinds whose beta versions have the fields of the stable one. Without them an answer would be too optimistic. */
const UPGRADABLE_KINDS = new Set([
  ...['Deployment', 'ReplicaSet', 'DaemonSet', 'StatefulSet', 'CronJob', 'PodDisruptionBudget'],
  ...['PriorityClass', 'RuntimeClass', 'StorageClass', 'CSINode', 'CSIDriver', 'CSIStorageCapacity'],
]);

/** Keeping the cluster's object of one of these kinds would mix two placements. */
const EXCLUSIVE_KINDS = new Set([
  ...['Node', 'Pod', 'Deployment', 'ReplicaSet', 'ReplicationController', 'DaemonSet', 'StatefulSet', 'Job'],
  ...['PersistentVolume', 'PersistentVolumeClaim', 'PodDisruptionBudget'],
]);

const isBuiltInGroup = (group: string) => !group.includes('.') || group.endsWith('.k8s.io');

export const buildStorageKey = (prefix: string, { metadata: { namespace, name } }: KubeObject): string =>
  namespace ? buildKey(prefix, namespace, name) : buildKey(prefix, name);

function listCrdResources({ spec }: KubeObject): Resource[] {
  const versions: { name: string; served?: boolean }[] = Array.isArray(spec?.versions) ? spec.versions : [];
  return versions
    .filter((version) => version?.served)
    .map(({ name }) => ({
      apiVersion: `${spec.group}/${name}`,
      kind: spec.names?.kind,
      plural: spec.names?.plural,
      namespaced: spec.scope === 'Namespaced',
    }));
}

function findSkipReason({ apiVersion, kind, metadata, type }: KubeObject): string | undefined {
  if (!isBuiltInGroup(getApiGroup(apiVersion))) return undefined;
  if (kind === 'Pod' && metadata.deletionTimestamp) return 'it was being deleted';
  if ((kind === 'Secret' && type === TOKEN_TYPE) || (kind === 'ConfigMap' && metadata.name === 'kube-root-ca.crt'))
    return "it holds the source cluster's token or CA";
  return SKIPPED_KINDS.get(kind);
}

/** `served` has preferred versions first. `stored` is the cluster's state without the nodes that the import replaces. */
export function selectItems(
  objects: KubeObject[],
  { served, stored }: { served: Resource[]; stored: EtcdState },
  recorder: ImportRecorder,
): ImportItem[] {
  const isServed = ({ apiVersion, kind }: KubeObject) =>
    served.some((resource) => resource.apiVersion === apiVersion && resource.kind === kind);
  const crds = objects.filter((object) => isCrd(object) && isServed(object));
  const crdNames = new Set(crds.map(({ metadata }) => metadata.name));
  const resourcesByKind = Map.groupBy([...served, ...crds.flatMap(listCrdResources)], ({ kind }) => kind);
  const findResource = ({ apiVersion, kind }: KubeObject) => {
    const candidates = resourcesByKind.get(kind) ?? [];
    const group = getApiGroup(apiVersion).replace(/^extensions$/, 'apps');
    return (
      candidates.find((resource) => resource.apiVersion === apiVersion) ??
      candidates.find((resource) => UPGRADABLE_KINDS.has(kind) && getApiGroup(resource.apiVersion) === group)
    );
  };

  const items = new Map<string, ImportItem>();
  for (const object of objects) {
    const skip = (reason: string) => recorder.addNote('skipped', object, reason);
    const resource = findResource(object);
    const group = getApiGroup(resource?.apiVersion ?? '');
    const crdName = `${resource?.plural}.${group}`;
    const isCustom = crdNames.has(crdName) || stored.has(buildKey(CRD_PREFIX, crdName));
    const skipReason = findSkipReason(object);
    if (skipReason && !isCustom) skip(skipReason);
    else if (!resource || !(isCustom || isBuiltInGroup(group)))
      skip(`this cluster does not serve ${object.apiVersion}, and the input has no CRD that it accepts`);
    else if (!object.metadata.name) recorder.addIssue(object, 'it has no metadata.name');
    else {
      if (resource.namespaced) object.metadata.namespace ||= 'default';
      else delete object.metadata.namespace;
      if (resource.apiVersion !== object.apiVersion)
        recorder.addNote('changed', object, `converted from ${object.apiVersion} to ${resource.apiVersion}`);
      object.apiVersion = resource.apiVersion;
      const prefix = isCustom || isCrd(object) ? `${group}/${resource.plural}` : getBuiltInPrefix(resource.plural);
      const key = buildStorageKey(prefix, object);
      if (items.has(key)) skip('a later object in the input has the same name');
      items.set(key, { key, object, resource, isCustom });
    }
  }
  recorder.throwIfInvalid();

  const selected = [...items.values()].filter(({ key, object, isCustom }) => {
    if (!stored.has(key)) return true;
    // Selectors match a namespace's labels, and `standard` is a common name for a class.
    if (!isCustom && (object.kind === 'StorageClass' || object.kind === 'Namespace')) return true;
    if (!isCustom && EXCLUSIVE_KINDS.has(object.kind)) recorder.addIssue(object, 'the cluster already has it');
    else recorder.addNote('skipped', object, 'the cluster already has it');
    return false;
  });
  recorder.throwIfInvalid('Run `kubeling reset` first, or import into a new cluster.');
  return selected;
}
