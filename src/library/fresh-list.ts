// From 1.31 the apiserver answers a list from its watch cache, once etcd's progress notification shows that the cache is
// current. It requests one at most every 100 ms (k8s.io/apiserver/pkg/storage/cacher/progress/watch_progress.go).
// Asking etcd whether the resource has changed since the cache's revision proves the same at once.
import type { ControlPlane } from '../cluster/control-plane.ts';
import { hasEtcdFeature, hasKubernetesFeature } from '../components/versions.ts';
import type { EtcdClient } from '../etcd/client.ts';
import { API_SERVICE_PREFIX, buildKey, CRD_PREFIX, getBuiltInPrefix } from '../etcd/keys.ts';
import type { ListFetcher } from '../kube/access.ts';
import type { CallOptions } from '../kube/api.ts';
import type { KubeList } from '../kube/objects.ts';
import { getApiGroup, type Resource, STABLE_RESOURCES } from '../kube/resources.ts';
import { storesAllResources, withStore } from '../reset/store.ts';
import { logIgnoredError } from '../support/debug.ts';

/** Each further list waits for one more write. A busy resource is listed the usual way. */
const MAX_ATTEMPTS = 3;

const waitsForProgress = (controlPlane: ControlPlane): boolean =>
  storesAllResources(controlPlane) &&
  hasKubernetesFeature('consistentListFromCache', controlPlane.kubeVersion) &&
  hasEtcdFeature('watchProgress', controlPlane.getSpec('etcd').program.version ?? '0.0.0');

/** Returns undefined for a resource whose keys are not certain, such as that of an aggregated server. */
async function findResourcePrefix(etcd: EtcdClient, resource: Resource): Promise<string | undefined> {
  const group = getApiGroup(resource.apiVersion);
  const qualified = `${group}/${resource.plural}`;
  if ([CRD_PREFIX, API_SERVICE_PREFIX].includes(qualified)) return qualified;
  if (STABLE_RESOURCES.includes(resource)) return getBuiltInPrefix(resource.plural);
  return (await etcd.hasKey(buildKey(CRD_PREFIX, `${resource.plural}.${group}`))) ? qualified : undefined;
}

/** Returns a list that includes every write before the call, or undefined if it must be fetched the usual way. */
export async function fetchFreshList<T>(
  controlPlane: ControlPlane,
  { resource, namespace, fetchList }: ListFetcher<T>,
  signal?: AbortSignal,
): Promise<KubeList<T> | undefined> {
  if (!waitsForProgress(controlPlane)) return undefined;
  return withStore(controlPlane, { operation: `Listing ${resource.plural}`, signal }, async ({ etcd }) => {
    const prefix = await findResourcePrefix(etcd, resource);
    if (!prefix) return undefined;
    const keyPrefix = buildKey(prefix, ...(resource.namespaced && namespace ? [namespace] : []), '');
    let query: CallOptions['query'] = { resourceVersion: 0 };
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const list = await fetchList(query);
      const revision = Number(list.metadata.resourceVersion);
      if (await etcd.isPrefixUnchanged(keyPrefix, revision)) return list;
      query = { resourceVersion: revision + 1, resourceVersionMatch: 'NotOlderThan' };
    }
    return undefined;
    // The cache's revision may be compacted. The usual list reports any other error.
  }).catch(logIgnoredError(`listing ${resource.plural} from the watch cache`));
}
