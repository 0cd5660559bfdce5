import type { ControlPlane } from '../../cluster/control-plane.ts';
import { API_SERVICE_PREFIX, getResourceName, getResourcePrefix, parseObjectName } from '../../etcd/keys.ts';
import type { ObjectTarget } from '../../kube/access.ts';
import { ignoreStatus } from '../../kube/api.ts';
import { getApiGroup, type Resource, STABLE_RESOURCES } from '../../kube/resources.ts';
import type { LastObservedState } from '../../kube/watch-until.ts';
import { mayHaveDeletedKey } from '../../reset/history.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';

/** An aggregated server does not store its objects in the cluster's etcd. */
async function isAggregated(controlPlane: ControlPlane, { apiVersion }: Resource, signal: AbortSignal) {
  if (STABLE_RESOURCES.some((resource) => resource.apiVersion === apiVersion)) return false;
  const name = `${apiVersion.split('/').at(-1)}.${getApiGroup(apiVersion)}`;
  const path = `/apis/apiregistration.k8s.io/v1/apiservices/${name}`;
  const apiService = await (await controlPlane.getApiClient()).get(path, { signal }).catch(ignoreStatus(404));
  return Boolean(apiService?.spec.service);
}

function isKeyOf(key: string, { name, namespace }: ObjectTarget, resource: Resource | undefined): boolean {
  const prefix = getResourcePrefix(key);
  // The kind is not served, which is no typo if its CRD or APIService was deleted.
  if (!resource) return prefix === API_SERVICE_PREFIX || (prefix.includes('.') && key.endsWith(`/${name}`));
  if (getResourceName(prefix) !== resource.plural) return false;
  const stored = parseObjectName(key);
  return stored.name === name && (!resource.namespaced || stored.namespace === namespace);
}

/** Throws if etcd's history proves that an absent object has not existed since the last reset. */
export async function assertObjectExisted(
  controlPlane: ControlPlane,
  target: ObjectTarget,
  { resource, lastError }: LastObservedState,
  signal: AbortSignal,
): Promise<void> {
  if (resource && (await isAggregated(controlPlane, resource, signal))) return;
  if (await mayHaveDeletedKey(controlPlane, (key) => isKeyOf(key, target, resource), signal)) return;
  const scope = resource?.namespaced ? ` in the namespace ${target.namespace}` : '';
  const advice = resource ? 'Check its kind, name and namespace.' : getErrorMessage(lastError);
  throw new KubelingError(
    `${target.title} has not existed${scope} since the last reset, so there is no deletion to wait for.\n${advice}`,
  );
}
