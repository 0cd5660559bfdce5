import pRetry from 'p-retry';
import { type ApiClient, ApiError, hasStatus, ignoreStatus } from './api.ts';
import { SCHEMA_LAG_MS } from './crds.ts';
import { APPLY_MANAGER, FALLBACK_MANAGER, isWrittenByApply } from './field-managers.ts';
import type { KubeObject } from './objects.ts';
import { type FieldSet, nullifyOmittedFields } from './omitted-fields.ts';
import { getResourcePath, type Resource } from './resources.ts';

/** Errors that resolve once the apiserver's caches or a controller sync, each with its retry timeout in ms. */
const TRANSIENT_ERRORS: [RegExp, number][] = [
  [/No API token found|status unknown for quota|not yet ready to handle request/, 20_000],
  [/the object has been modified|no PriorityClass with name|RuntimeClass .* not found/, 1000],
];

/** Server-populated fields, which an exported object still contains. */
const SERVER_METADATA = {
  uid: undefined,
  resourceVersion: undefined,
  creationTimestamp: undefined,
  managedFields: undefined,
  selfLink: undefined,
};

/**
 * Input that create accepts but server-side apply rejects: a duplicate `env` name, and in old releases a port without
 * a protocol or a numeric quantity.
 */
const REJECTED_ONLY_BY_APPLY = /omits key field|duplicate entries for key|expected string, got/;
/** Type errors from create and merge patch, which identify the field less precisely than those from apply. */
const WRONG_TYPE = /cannot be handled as|cannot unmarshal|ReadString/;

interface ManagedFields {
  manager: string;
  operation: string;
  fieldsV1?: FieldSet;
}

const getManagedFields = ({ metadata }: KubeObject) =>
  (metadata as { managedFields?: ManagedFields[] }).managedFields ?? [];

/** Returns a merge patch that sets `body`, and removes the fields of earlier applies that `body` omits. */
function buildMergePatch(body: KubeObject, stored: KubeObject): object {
  const entries = getManagedFields(stored);
  const { own = [], other = [] } = Object.groupBy(entries, (entry) => (isWrittenByApply(entry) ? 'own' : 'other'));
  const toFieldSets = (group: ManagedFields[]) => group.map(({ fieldsV1 = {} }) => fieldsV1);
  return nullifyOmittedFields(body, toFieldSets(own), toFieldSets(other));
}

interface WriteOptions {
  namespace: string;
  signal?: AbortSignal;
  /** The object's CRD may have changed just now. */
  schemaMayLag?: boolean;
}

/** Creates or updates one object. Servers before 1.25 ignore `fieldValidation`, but apply checks fields by itself. */
export async function writeObject(
  api: ApiClient,
  resource: Resource,
  object: KubeObject,
  { namespace, signal, schemaMayLag }: WriteOptions,
): Promise<KubeObject> {
  const { name } = object.metadata;
  const metadata = { ...object.metadata, ...SERVER_METADATA, namespace: resource.namespaced ? namespace : undefined };
  const body = { ...object, metadata };
  const getOptions = (fieldManager: string) => ({ signal, query: { fieldManager, fieldValidation: 'Strict' } });
  const path = getResourcePath(resource, namespace, name);
  const create = (manager: string) => api.post(getResourcePath(resource, namespace), body, getOptions(manager));
  const merge = (stored: KubeObject) =>
    api.patch(path, 'merge', buildMergePatch(body, stored), getOptions(FALLBACK_MANAGER));
  const patchOrCreate = async () =>
    (await api.get(path, { signal }).then(merge).catch(ignoreStatus(404))) ?? create(FALLBACK_MANAGER);
  const write = async () => {
    if (!name) return create(APPLY_MANAGER);
    // Old apiservers drop the connection when asked to apply this kind.
    if (resource.plural === 'apiservices') return patchOrCreate();
    try {
      const stored = await api.patch(path, 'apply', body, getOptions(APPLY_MANAGER));
      // An apply does not remove the fields that an earlier fallback set.
      return getManagedFields(stored).some(({ manager }) => manager === FALLBACK_MANAGER)
        ? await merge(stored)
        : stored;
    } catch (error) {
      if (!(error instanceof ApiError && REJECTED_ONLY_BY_APPLY.test(error.message)) && !hasStatus(error, 415))
        throw error;
      return patchOrCreate().catch((fallbackError) =>
        Promise.reject(WRONG_TYPE.test(fallbackError.message) ? error : fallbackError),
      );
    }
  };

  const startTime = performance.now();
  const shouldRetry = ({ error }: { error: Error }) => {
    if (!(error instanceof ApiError)) return false;
    const transient = TRANSIENT_ERRORS.find(([pattern]) => pattern.test(error.message));
    return performance.now() - startTime < (transient?.[1] ?? (schemaMayLag ? SCHEMA_LAG_MS : 0));
  };
  return pRetry(write, { retries: Number.POSITIVE_INFINITY, minTimeout: 5, maxTimeout: 100, signal, shouldRetry });
}

/**
 * Admission rejects a pod until its namespace has the default ServiceAccount, which a controller may create only
 * later.
 */
export async function ensureDefaultAccount(api: ApiClient, namespace: string, signal?: AbortSignal): Promise<void> {
  const accounts = `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts`;
  if (await api.get(`${accounts}/default`, { signal }).catch(ignoreStatus(403, 404))) return;
  // If this request is rejected, so is the pod, with a more specific message.
  await api.post(accounts, { metadata: { name: 'default' } }, { signal }).catch(ignoreStatus(403, 404, 409));
}
