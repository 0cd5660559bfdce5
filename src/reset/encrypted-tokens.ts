import type { ControlPlane } from '../cluster/control-plane.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import { getResourcePrefix } from '../etcd/keys.ts';
import { ignoreStatus } from '../kube/api.ts';
import type { KubeList } from '../kube/objects.ts';
import { isEncrypted, TOKEN_TYPE } from '../snapshot/identity.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { CONTROLLER_MANAGER } from '../support/names.ts';
import { waitUntil } from '../support/wait.ts';

/**
 * A token from another cluster is signed with that cluster's key. Restore clears token Secrets in etcd, which it cannot
 * do for encrypted ones. This clears those through the apiserver, and waits until the token controller has refilled them.
 */
export async function reissueEncryptedTokens(
  controlPlane: ControlPlane,
  { origin, entries }: SavedState,
  signal?: AbortSignal,
): Promise<void> {
  if (origin.clusterId === controlPlane.id) return;
  if (!entries.entries().some(([key, entry]) => getResourcePrefix(key) === 'secrets' && isEncrypted(entry))) return;
  const api = await controlPlane.getApiClient();
  await runWithClusterTimeout('Reissuing service account tokens', controlPlane.settings, signal, async (signal) => {
    const query = { fieldSelector: `type=${TOKEN_TYPE}` };
    const listTokens = async () => (await api.get<KubeList>('/api/v1/secrets', { query, signal })).items;
    for (const { metadata } of await listTokens()) {
      const path = `/api/v1/namespaces/${metadata.namespace}/secrets/${metadata.name}`;
      await api.patch(path, 'merge', { data: null }, { signal }).catch(ignoreStatus(404));
    }
    if (!controlPlane.hasComponent(CONTROLLER_MANAGER)) return;
    await waitUntil(async () => (await listTokens()).every(({ data }) => data?.token), { signal });
  });
}
