import { API_SERVICE_PREFIX, CRD_PREFIX, getResourcePrefix, parseObjectName } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import type { ApiClient } from '../../kube/api.ts';
import { getServedVersions } from '../../kube/crds.ts';
import { discoverGroupResources } from '../../kube/discovery.ts';
import { getApiGroup } from '../../kube/resources.ts';
import { findCondition } from '../../kube/status.ts';
import { decodeJson } from '../../snapshot/stored-object.ts';
import { pollUntil } from './poll.ts';

const DISCOVERY_TIMEOUT_MS = 5000;
const hasSameMembers = (a: string[], b: string[]) => a.length === b.length && a.every((each) => b.includes(each));

/** Waits until discovery shows the CRDs and APIServices among `keys` as they are in `live`. Returns whether it does. */
export async function waitForDiscovery(
  api: ApiClient,
  keys: string[],
  live: EtcdState,
  signal: AbortSignal,
): Promise<boolean> {
  const listObjects = (prefix: string) =>
    keys
      .filter((key) => getResourcePrefix(key) === prefix)
      .map((key) => {
        const entry = live.get(key);
        return { name: parseObjectName(key).name, object: entry && decodeJson(entry) };
      });
  const crds = listObjects(CRD_PREFIX).filter(({ object }) => !object?.metadata.deletionTimestamp);
  const apiServices = listObjects(API_SERVICE_PREFIX);

  const listServedVersions = ({ object }: (typeof crds)[number]): string[] => {
    const isEstablished = findCondition(object?.status ?? {}, 'Established')?.status === 'True';
    return object && isEstablished ? getServedVersions(object) : [];
  };
  const showsCrds = async (signal: AbortSignal) => {
    const groups = new Set(crds.map(({ name }) => name.slice(name.indexOf('.') + 1)));
    const resources = await discoverGroupResources(api, (apiVersion) => groups.has(getApiGroup(apiVersion)), signal);
    const listed = Map.groupBy(resources, ({ plural, apiVersion }) => `${plural}.${getApiGroup(apiVersion)}`);
    return crds.every((crd) =>
      hasSameMembers(
        (listed.get(crd.name) ?? []).map(({ apiVersion }) => apiVersion),
        listServedVersions(crd),
      ),
    );
  };
  const showsApiServices = async (signal: AbortSignal) => {
    const { groups = [] } = await api.get<{ groups?: { name: string; versions: { version: string }[] }[] }>('/apis', {
      signal,
    });
    const listed = new Set(groups.flatMap(({ name, versions }) => versions.map(({ version }) => `${version}.${name}`)));
    // The core group, `v1.`, is not listed here.
    return apiServices.every(({ name, object }) => name === 'v1.' || listed.has(name) === !!object);
  };
  const options = { timeoutMs: DISCOVERY_TIMEOUT_MS, signal };
  const results = await Promise.all([
    crds.length === 0 || pollUntil('the discovery of CRDs', options, showsCrds),
    apiServices.length === 0 || pollUntil('the discovery of APIServices', options, showsApiServices),
  ]);
  return results.every(Boolean);
}
