import pMap from 'p-map';
import { type ApiClient, ApiError } from '../../kube/api.ts';
import { isCrd } from '../../kube/crds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getResourcePath, type Resource } from '../../kube/resources.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { isRecord } from '../../support/records.ts';
import type { ImportRecorder } from './report.ts';
import { createSchemaLoader, isBase64, type SchemaCheck } from './schema.ts';
import type { ImportItem } from './select.ts';

const CONCURRENCY = 12;
const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const PATH_SEGMENT = /^(?!\.\.?$)[^/%\p{Cc}]+$/u;
const LABEL_KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const SELECTING_KINDS = new Set(['Deployment', 'ReplicaSet', 'DaemonSet', 'StatefulSet']);
const TEMPLATED_KINDS = SELECTING_KINDS.union(new Set(['Job', 'ReplicationController']));
const DNS_NAMED_KINDS = TEMPLATED_KINDS.union(new Set(['Pod', 'Node', 'Namespace', 'PersistentVolumeClaim']));
/** The first two have no spec worth a request, and the API creates Services. */
const KINDS_WITHOUT_DRY_RUN = new Set(['Node', 'Namespace', 'Service', 'Secret']);
const NAMESPACE_RESOURCE: Resource = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false };

/** Returns the spec of a built-in pod, or of the pods that a built-in workload creates. */
export const getPodSpec = ({ kind, spec }: KubeObject): KubeObject['spec'] =>
  kind === 'Pod' ? spec : (kind === 'CronJob' ? spec?.jobTemplate?.spec : spec)?.template?.spec;

function blankRedactedValues(secret: KubeObject, recorder: ImportRecorder): void {
  if (secret.data && !isRecord(secret.data)) {
    secret.data = {};
    recorder.addNote('changed', secret, 'redacted values are empty');
  }
  for (const [key, value] of Object.entries(secret.data ?? {})) {
    if (isBase64(value)) continue;
    secret.data[key] = '';
    recorder.addNote('changed', secret, 'redacted values are empty');
  }
}

function* findStructuralIssues({ object, isCustom }: ImportItem): Generator<string> {
  const { metadata, spec } = object;
  const kind = isCustom ? '' : object.kind;
  if (!(DNS_NAMED_KINDS.has(kind) ? DNS_SUBDOMAIN : PATH_SEGMENT).test(metadata.name)) yield 'its name is invalid';
  if (metadata.namespace && !DNS_SUBDOMAIN.test(metadata.namespace)) yield 'its namespace is invalid';
  for (const [key, value] of Object.entries(metadata.labels ?? {}))
    if (!LABEL_KEY.test(key) || !LABEL_VALUE.test(value)) yield `its label ${JSON.stringify(key)} is invalid`;
  if ((kind === 'Pod' || TEMPLATED_KINDS.has(kind)) && !getPodSpec(object)?.containers?.length)
    yield 'it has no containers';
  if (SELECTING_KINDS.has(kind) && !spec?.selector) yield 'it has no spec.selector';
}

/** The apiserver has never accepted an object without a UID, so it validates those in a dry run. */
async function validateInDryRun(
  items: ImportItem[],
  { api, recorder, signal }: { api: ApiClient; recorder: ImportRecorder; signal?: AbortSignal },
): Promise<void> {
  const podSpecs = new Set<string>();
  const validateItem = async ({ object, resource }: ImportItem) => {
    const { kind, metadata } = object;
    const body: KubeObject = { ...object, metadata: { name: metadata.name, labels: metadata.labels } };
    if (kind === 'Job' && object.spec.selector) object.spec.manualSelector = true;
    if (kind === 'Pod') {
      // Admission would reject these before validation, since the objects that they name do not exist yet.
      const { serviceAccountName, serviceAccount, priorityClassName, priority, preemptionPolicy, ...rest } =
        object.spec;
      const { runtimeClassName, overhead, nodeName, ephemeralContainers, ...spec } = rest;
      if (podSpecs.size === podSpecs.add(JSON.stringify(spec)).size) return;
      body.spec = spec;
    }
    try {
      const result = await api.post(getResourcePath(resource, 'default'), body, { query: { dryRun: 'All' }, signal });
      // The apiserver generates a Job's selector from its UID.
      if (kind === 'Job') [object.spec, metadata.uid] = [result.spec, result.metadata.uid];
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 403 || error.status === 409) logIgnoredError('validating an object')(error);
      else recorder.addIssue(object, error.message);
    }
  };
  const unverified = items.filter(
    ({ object, isCustom }) =>
      !object.metadata.uid && !isCustom && !isCrd(object) && !KINDS_WITHOUT_DRY_RUN.has(object.kind),
  );
  await pMap(unverified, validateItem, { concurrency: CONCURRENCY });
}

/** Throws unless the apiserver can decode every item. Fields that it does not know are removed. */
export async function validateItems(
  items: ImportItem[],
  context: { api: ApiClient; recorder: ImportRecorder; signal?: AbortSignal },
): Promise<void> {
  const { api, recorder, signal } = context;
  const loadCheck = createSchemaLoader(api, signal);
  // Of a custom resource or a CRD, only the metadata has a schema here.
  const getSchemaResource = ({ object, resource, isCustom }: ImportItem) =>
    isCustom || isCrd(object) ? NAMESPACE_RESOURCE : resource;
  const resources = [...new Set(items.map(getSchemaResource))];
  const checks = new Map(await pMap(resources, async (resource) => [resource, await loadCheck(resource)] as const));
  for (const item of items) {
    const { object } = item;
    const resource = getSchemaResource(item);
    Reflect.deleteProperty(object.metadata, 'managedFields');
    if (resource.kind === 'Secret') blankRedactedValues(object, recorder);
    const issues: string[] = [];
    (checks.get(resource) as SchemaCheck)(resource === NAMESPACE_RESOURCE ? { metadata: object.metadata } : object, {
      onInvalidValue: (path, expected) => issues.push(`${path} must be ${expected}`),
      onUnknownField: (path) =>
        recorder.addNote('changed', object, `${path} is removed, since this Kubernetes version has no such field`),
    });
    for (const issue of issues.length ? issues : findStructuralIssues(item)) recorder.addIssue(object, issue);
  }
  recorder.throwIfInvalid();
  await validateInDryRun(items, context);
  recorder.throwIfInvalid();
}
