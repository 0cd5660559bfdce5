// The subset of Volcano's installer and controllers that its admission rules require.
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import { applyObjects } from '../../kube/apply.ts';
import { listAndWatch } from '../../kube/list-watch.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { DEFAULT_QUEUE, getQueuePath, QUEUES, type Queue } from './api.ts';
import { CRDS } from './crds.ts';

/** Installs the CRDs that are missing. One that the user installed is kept. */
export async function installCrds(api: ApiClient): Promise<void> {
  const fetchCrd = (name: string) => api.get(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`);
  const found = await Promise.all(CRDS.map(({ metadata }) => fetchCrd(metadata.name).catch(ignoreStatus(404))));
  await applyObjects(
    api,
    CRDS.filter((_, index) => !found[index]),
  );
}

export async function ensureDefaultQueue(api: ApiClient): Promise<void> {
  const path = getQueuePath(DEFAULT_QUEUE);
  const desired = {
    apiVersion: QUEUES.apiVersion,
    kind: QUEUES.kind,
    metadata: { name: DEFAULT_QUEUE },
    spec: { weight: 1 },
  };
  // Not POST, which the apiserver delays by 2 s while a CRD is new.
  const queue =
    (await api.get<Queue>(path).catch(ignoreStatus(404))) ?? (await api.patch<Queue>(path, 'apply', desired));
  if (!(await openQueue(api, queue))) await ensureDefaultQueue(api);
}

/** Opens each queue that has no state, until the signal aborts. An existing state is not changed. */
export function reconcileQueueStates(api: ApiClient, signal: AbortSignal, log: (line: string) => void): Promise<void> {
  const reconcile = (queue: Queue) =>
    openQueue(api, queue).catch((error) => {
      if (signal.aborted) return;
      log(`Cannot open queue ${queue.metadata.name}: ${getErrorMessage(error)}`);
      setTimeout(reconcile, 1000, queue).unref();
    });
  return listAndWatch<Queue>(
    api,
    getQueuePath(),
    {
      onList: ({ items }) => items.forEach(reconcile),
      onEvent: ({ type, object }) => (type === 'ADDED' || type === 'MODIFIED') && reconcile(object),
    },
    { signal },
  );
}

/** Returns false if the queue has changed since it was read. */
async function openQueue(api: ApiClient, { metadata: { name, resourceVersion }, status }: Queue): Promise<boolean> {
  if (status?.state) return true;
  const change = { metadata: { resourceVersion }, status: { state: 'Open' } };
  return Boolean(await api.patch(`${getQueuePath(name)}/status`, 'merge', change).catch(ignoreStatus(404, 409)));
}
