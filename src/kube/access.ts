import { UsageError } from '../support/errors.ts';
import { type ApiClient, type CallOptions, ignoreStatus } from './api.ts';
import { createKindResolver, resolveResourceName } from './discovery.ts';
import type { KubeList, KubeObject } from './objects.ts';
import { getResourcePath, type Resource } from './resources.ts';

/** `KIND/NAME` as kubectl accepts it, such as `deployment/web`, or an object such as `apply` returns. */
export type ObjectRef =
  string | { apiVersion?: string; kind?: string; metadata?: { name?: string; namespace?: string } };

export interface ObjectOptions {
  /** Default: the object's own if it names one, or else `default`. */
  namespace?: string;
  signal?: AbortSignal;
}

export interface ListOptions extends ObjectOptions {
  allNamespaces?: boolean;
  /** Such as `app=web,tier!=db`, or the labels that must match. */
  labelSelector?: string | Record<string, string>;
  /** Such as `status.phase=Running`. */
  fieldSelector?: string;
}

export interface PatchOptions extends ObjectOptions {
  /** Default: `json` for a list of operations, and otherwise `merge`. */
  type?: 'merge' | 'strategic' | 'json';
  /** Such as `status` or `scale`. */
  subresource?: string;
}

export interface RemoveOptions extends ObjectOptions {
  gracePeriodSeconds?: number;
  /** Default: `Background`, as in kubectl. */
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

export interface ObjectTarget {
  /** For messages. */
  title: string;
  name: string;
  namespace: string;
  resolve(api: ApiClient, signal?: AbortSignal): Promise<Resource>;
}

export function parseObjectRef(ref: ObjectRef, options: ObjectOptions): ObjectTarget {
  if (typeof ref === 'string') {
    const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(ref) ?? [];
    if (!type || !name) {
      throw new UsageError(
        `"${ref}" does not name an object. Write KIND/NAME, such as deployment/web, and give a namespace as an option.`,
      );
    }
    const namespace = options.namespace || 'default';
    return { title: ref, name, namespace, resolve: (api, signal) => resolveResourceName(api, type, signal) };
  }
  const { apiVersion, kind, metadata } = ref ?? {};
  if (!apiVersion || !kind || !metadata?.name) {
    throw new UsageError('To name an object, give KIND/NAME, or an object with apiVersion, kind and metadata.name.');
  }
  return {
    title: `${kind.toLowerCase()}/${metadata.name}`,
    name: metadata.name,
    namespace: metadata.namespace || options.namespace || 'default',
    resolve: (api, signal) => createKindResolver(api, signal)({ apiVersion, kind }),
  };
}

async function resolveObjectPath(api: ApiClient, ref: ObjectRef, options: ObjectOptions): Promise<string> {
  const { resolve, namespace, name } = parseObjectRef(ref, options);
  return getResourcePath(await resolve(api, options.signal), namespace, name);
}

/** The apiserver omits apiVersion and kind from a list's items. */
export const addTypeMeta = <T>({ apiVersion, kind }: Resource, item: T): T => ({ apiVersion, kind, ...item });

export async function fetchObject<T = KubeObject>(
  api: ApiClient,
  ref: ObjectRef,
  options: ObjectOptions = {},
): Promise<T> {
  return api.get<T>(await resolveObjectPath(api, ref, options), { signal: options.signal });
}

/** The collection of one list call. `fetchList` adds `query` to the caller's selectors. */
export interface ListFetcher<T> {
  resource: Resource;
  /** Undefined for all namespaces. */
  namespace?: string;
  fetchList(query?: CallOptions['query']): Promise<KubeList<T>>;
}

export async function createListFetcher<T = KubeObject>(
  api: ApiClient,
  kind: string,
  options: ListOptions = {},
): Promise<ListFetcher<T>> {
  const { allNamespaces, labelSelector: labels, fieldSelector, signal } = options;
  const resource = await resolveResourceName(api, kind, signal);
  const labelSelector =
    typeof labels === 'object'
      ? Object.entries(labels)
          .map((pair) => pair.join('='))
          .join(',')
      : labels;
  const namespace = allNamespaces ? undefined : options.namespace || 'default';
  const path = getResourcePath(resource, namespace);
  const fetchList: ListFetcher<T>['fetchList'] = (query) =>
    api.get(path, { signal, query: { labelSelector, fieldSelector, ...query } });
  return { resource, namespace, fetchList };
}

export async function sendPatch<T = KubeObject>(
  api: ApiClient,
  ref: ObjectRef,
  changes: object,
  options: PatchOptions = {},
): Promise<T> {
  const { type = Array.isArray(changes) ? 'json' : 'merge', subresource, signal } = options;
  const path = (await resolveObjectPath(api, ref, options)) + (subresource ? `/${subresource}` : '');
  return api.patch<T>(path, type, changes, { signal, query: { fieldValidation: 'Strict' } });
}

/**
 * Requests an object's deletion, and returns whether it existed. Finalizers and grace periods may delay the removal.
 */
export async function requestDeletion(api: ApiClient, ref: ObjectRef, options: RemoveOptions = {}): Promise<boolean> {
  const { gracePeriodSeconds, propagationPolicy = 'Background', signal } = options;
  const path = await resolveObjectPath(api, ref, options);
  const reply = await api.delete(path, { gracePeriodSeconds, propagationPolicy }, { signal }).catch(ignoreStatus(404));
  return reply !== undefined;
}
