// The apiserver has one watch cache for each version of a custom resource, and converts every etcd event for each. While
// the conversion webhook is down, as during a reset, such a cache keeps serving its old objects for up to 30 s
// (MaxInternalErrorRetryDuration in k8s.io/apiserver/pkg/storage/cacher/cacher.go). Removing the CRD drops its caches.
import { buildKey, CRD_PREFIX, getResourcePrefix } from '../etcd/keys.ts';
import type { EtcdEntry, EtcdState } from '../etcd/state.ts';
import { getServedVersions } from '../kube/crds.ts';
import { decodeJson } from '../snapshot/stored-object.ts';
import { MAX_REPLAYED_REVISIONS } from './component-memory.ts';
import type { StoreSession } from './store.ts';

/** CRDs are large, and an entry outlasts many resets. */
const webhookFlags = new WeakMap<EtcdEntry, boolean>();
const servedVersions = new WeakMap<EtcdEntry, string[]>();

const hasConversionWebhook = (crd: EtcdEntry): boolean =>
  webhookFlags.getOrInsertComputed(crd, ({ value }) => value.includes('"conversion":{"strategy":"Webhook"'));

/** The key of the CRD that would define the object at `key`. */
function getCrdKey(key: string): string {
  const [group, plural] = getResourcePrefix(key).split('/');
  return buildKey(CRD_PREFIX, `${plural}.${group}`);
}

/** Returns the API versions in which the apiserver caches the custom object at `key` without calling a webhook. */
export function listCachedVersions(key: string, live: EtcdState): string[] {
  const crd = live.get(getCrdKey(key));
  if (!crd || hasConversionWebhook(crd)) return [];
  return servedVersions.getOrInsertComputed(crd, () => {
    const object = decodeJson(crd);
    return object ? getServedVersions(object) : [];
  });
}

/** Returns the keys of the saved CRDs that have a conversion webhook. */
export function listConvertingCrds(live: EtcdState, target: EtcdState): Set<string> {
  const prefix = `${buildKey(CRD_PREFIX)}/`;
  const crds = live.entries().filter(([key, entry]) => key.startsWith(prefix) && hasConversionWebhook(entry));
  return new Set(crds.map(([key]) => key).filter((key) => target.has(key)));
}

/** Returns those of `crdKeys` that define an object at one of `keys`. */
export const filterDefiningCrds = (crdKeys: Set<string>, keys: string[]): Set<string> =>
  crdKeys.size ? crdKeys.intersection(new Set(keys.map(getCrdKey))) : crdKeys;

/** Returns those of `crdKeys` with an object that may have been written after revision `since`, even if it is gone. */
export async function filterUsedCrds(
  { etcd, cache }: StoreSession,
  crdKeys: Set<string>,
  since: number,
): Promise<Set<string>> {
  if (crdKeys.size === 0 || cache.revision - since > MAX_REPLAYED_REVISIONS) return crdKeys;
  const keys: string[] = [];
  const isCompacted = await etcd.searchHistory(since, cache.revision, (key) => {
    keys.push(key);
    return false;
  });
  return isCompacted ? crdKeys : filterDefiningCrds(crdKeys, keys);
}
