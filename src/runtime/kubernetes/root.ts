import { ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import type { RuntimeContext } from '../../spec/runtime.ts';
import { KubelingError } from '../../support/errors.ts';
import type { HostClient } from './host.ts';
import { getRootName, LABELS } from './names.ts';

/** Much longer than the renewal interval, so that clock skew or a short outage does not expire a cluster. */
const LIFETIME_MS = 60 * 60_000;
export const RENEWAL_MS = 5 * 60_000;

const createExpiry = () => ({ expires: new Date(Date.now() + LIFETIME_MS).toISOString() });

/**
 * Applies the ConfigMap that owns all other objects. It accepts no signal: an aborted request could complete after a
 * rollback.
 */
export function applyRoot(host: HostClient, { name, id, ephemeral }: RuntimeContext) {
  const labels = {
    'app.kubernetes.io/managed-by': 'kubeling',
    [LABELS.id]: id,
    [LABELS.name]: name,
    [LABELS.ephemeral]: String(ephemeral),
  };
  const root = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: getRootName(id), labels },
    data: { version: '1', ...(ephemeral && createExpiry()) },
  };
  return host.api.patch(host.getPath('ConfigMap', getRootName(id)), 'apply', root);
}

export async function requireRoot(host: HostClient, signal?: AbortSignal): Promise<KubeObject> {
  const root = await host.find('ConfigMap', getRootName(host.id), signal);
  if (root && !root.metadata.deletionTimestamp) return root;
  throw new KubelingError(
    `The cluster is no longer on its host: the ConfigMap ${getRootName(host.id)} was deleted from the namespace ` +
      `${host.login.choice.namespace}.\nDelete the cluster and create it again.`,
  );
}

export const renewRoot = (host: HostClient): Promise<unknown> =>
  host.api.patch(host.getPath('ConfigMap', getRootName(host.id)), 'merge', { data: createExpiry() });

/** Deletes the namespace's ephemeral clusters that are no longer renewed. */
export async function deleteExpiredClusters(host: HostClient, signal: AbortSignal): Promise<void> {
  const query = { labelSelector: `${LABELS.ephemeral}=true,!${LABELS.component}` };
  const { items } = await host.api.get<KubeList>(host.getPath('ConfigMap'), { query, signal });
  for (const { metadata, data } of items) {
    const isRoot = metadata.name === getRootName(metadata.labels?.[LABELS.id] ?? '');
    if (!isRoot || !(Date.parse(data?.expires) < Date.now())) continue;
    // A conflict means that it was renewed just now.
    const preconditions = { resourceVersion: metadata.resourceVersion };
    await host.delete('ConfigMap', metadata.name, { preconditions }).catch(ignoreStatus(409));
  }
}
