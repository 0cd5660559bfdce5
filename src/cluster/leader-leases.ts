import { ignoreStatus } from '../kube/api.ts';
import type { KubeList } from '../kube/objects.ts';
import type { ControlPlane } from './control-plane.ts';

const LEASES_API = '/apis/coordination.k8s.io/v1';

/**
 * Deletes the Leases whose holder `isStaleHolder` accepts, except those of nodes and components. A checkpoint can hold
 * the leader lease of an earlier process, and the next would wait 15 s for it to expire. client-go and
 * controller-runtime name a holder HOSTNAME_UUID.
 */
export async function deleteLeaderLeases(
  controlPlane: ControlPlane,
  isStaleHolder: (identity: string) => boolean,
  { namespace, signal }: { namespace?: string; signal?: AbortSignal } = {},
): Promise<void> {
  const api = await controlPlane.getApiClient();
  const query = { fieldSelector: `metadata.namespace${namespace ? `=${namespace}` : '!=kube-node-lease'}` };
  const { items } = await api.get<KubeList>(`${LEASES_API}/leases`, { query, signal });
  const componentPaths = controlPlane.specs.flatMap(({ cleanupPaths = [] }) => cleanupPaths);
  const paths = items
    .filter(({ spec }) => isStaleHolder(spec?.holderIdentity ?? ''))
    .map(({ metadata }) => `${LEASES_API}/namespaces/${metadata.namespace}/leases/${metadata.name}`)
    .filter((path) => !componentPaths.includes(path));
  await Promise.all(paths.map((path) => api.delete(path, undefined, { signal }).catch(ignoreStatus(404))));
}
