import pMap from 'p-map';
import { getApiPath } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import type { ApiClient } from '../../kube/api.ts';
import { summarizeObject } from '../../snapshot/stored-object.ts';
import { traceStep } from '../../support/debug.ts';
import { waitUntil } from '../../support/wait.ts';
import { listCachedVersions } from '../custom-resources.ts';
import type { LastWrite } from '../revert.ts';

const UNCACHED_PREFIXES = new Set(['events', 'ranges']);
/** The caches advance in parallel in any case, and each further request at once needs its own TLS connection. */
const CONCURRENCY = 3;
const [NOT_FOUND, CACHE_IS_BEHIND] = [404, 504];

/** Waits until the apiserver's watch cache of each resource has reached the last write to it. */
export async function waitForWatchCaches(
  api: ApiClient,
  written: Map<string, LastWrite>,
  live: EtcdState,
  signal: AbortSignal,
): Promise<void> {
  const waitForCache = async ({ key, entry, revision }: LastWrite) => {
    // A GET with a resourceVersion blocks until the cache has reached it, whether or not the object exists
    // (waitUntilFreshAndBlock in k8s.io/apiserver/pkg/storage/cacher/watch_cache.go).
    const read = (apiVersion: string) =>
      waitUntil(
        async () => {
          const response = await api.send('GET', getApiPath(key, apiVersion), {
            query: { resourceVersion: revision },
            signal,
          });
          return response.status !== CACHE_IS_BEHIND && response;
        },
        { signal },
      );
    const { apiVersion } = summarizeObject(entry);
    if (!apiVersion) return;
    const otherVersions = listCachedVersions(key, live).filter((version) => version !== apiVersion);
    const [{ status }] = await Promise.all([read(apiVersion), ...otherVersions.map(read)]);
    // For one release after a type becomes stable, it is stored in a version that is not served.
    if (status === NOT_FOUND && /\.k8s\.io\/v1(alpha|beta)/.test(apiVersion))
      await read(apiVersion.replace(/v1\w+$/, 'v1'));
  };
  const cached = [...written].filter(([prefix]) => !UNCACHED_PREFIXES.has(prefix));
  if (cached.length === 0) return;
  await traceStep(`wait for ${cached.length} watch caches`, () =>
    pMap(cached, ([, last]) => waitForCache(last), { concurrency: CONCURRENCY }),
  );
}
