// The garbage collector and the quota controller watch every kind that they discover, and run no worker until each of
// those watches has synced (pkg/controller/garbagecollector/garbagecollector.go, pkg/controller/resourcequota/
// resource_quota_controller.go). A kind that is removed before its first list blocks them for 30 s.
import { randomUUID } from 'node:crypto';
import { runsController } from '../../components/controllers.ts';
import { API_SERVICE_PREFIX, CRD_PREFIX, getResourcePrefix } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import { ignoreStatus } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { CONTROLLER_MANAGER } from '../../support/names.ts';
import type { StoreSession } from '../store.ts';
import { createMarkerName, ignoreRejection, MARKER_NAMESPACE, POD_TEMPLATE } from './markers.ts';
import { pollUntil } from './poll.ts';

/** A restart takes about as long. */
const WORKER_TIMEOUT_MS = 500;

/** Returns whether one of `keys` is a CRD or an APIService that `target` does not have. */
export const removesKind = (keys: string[], target: EtcdState): boolean =>
  keys.some((key) => [CRD_PREFIX, API_SERVICE_PREFIX].includes(getResourcePrefix(key)) && !target.has(key));

/** Returns whether both controllers process a marker. If they do not, the markers remain. */
export async function waitForDynamicControllers({ controlPlane, signal }: StoreSession): Promise<boolean> {
  const api = await controlPlane.getApiClient();
  const spec = controlPlane.getSpec(CONTROLLER_MANAGER);
  const name = createMarkerName();
  const waitForMarker = async (resource: string, marker: object, isProcessed: (live?: KubeObject) => boolean) => {
    const collection = `/api/v1/namespaces/${MARKER_NAMESPACE}/${resource}`;
    const path = `${collection}/${name}`;
    let live: KubeObject | undefined = await api.post(collection, marker, { signal });
    const options = { timeoutMs: WORKER_TIMEOUT_MS, signal };
    const hasPassed = await pollUntil(`a processed marker in ${resource}`, options, async (signal) => {
      live = await api.get<KubeObject>(path, { signal }).catch(ignoreStatus(404));
      return isProcessed(live);
    });
    if (hasPassed && live) await api.delete(path, undefined, { signal });
    return hasPassed;
  };
  const absentOwner = { apiVersion: 'v1', kind: 'PodTemplate', name: 'kubeling-absent', uid: randomUUID() };
  const orphan = { metadata: { name, ownerReferences: [absentOwner] }, template: POD_TEMPLATE };
  const quota = { metadata: { name }, spec: { hard: { 'count/markers.kubeling.invalid': '0' } } };
  const results = await Promise.all([
    !runsController(spec, 'garbageCollector') ||
      waitForMarker('podtemplates', orphan, (live) => !live).catch(ignoreRejection),
    !runsController(spec, 'resourceQuota') ||
      waitForMarker('resourcequotas', quota, (live) => !!live?.status?.hard).catch(ignoreRejection),
  ]);
  return results.every(Boolean);
}
