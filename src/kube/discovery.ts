// Nothing here is cached between calls: a reset or another client may change the CRDs at any time.
import { closest, distance } from 'fastest-levenshtein';
import { KubelingError } from '../support/errors.ts';
import { type ApiClient, ignoreStatus } from './api.ts';
import { getApiGroup, getApiRoot, type Resource, STABLE_RESOURCES } from './resources.ts';

/** The cluster does not serve the kind. */
export class UnknownKindError extends KubelingError {
  override name = 'UnknownKindError';
}

interface ResourceList {
  resources?: { name: string; singularName?: string; kind: string; namespaced: boolean; shortNames?: string[] }[];
}

interface GroupList {
  groups: { versions: { groupVersion: string }[] }[];
}

interface AggregatedList {
  items: {
    metadata: { name: string };
    versions?: {
      version: string;
      freshness?: string;
      resources?: {
        resource: string;
        singularResource?: string;
        responseKind?: { kind: string };
        scope: string;
        shortNames?: string[];
      }[];
    }[];
  }[];
}

/** Requests all groups in one response (1.27 and later). An older apiserver returns the list of groups. */
const AGGREGATED_DISCOVERY_ACCEPT = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

const fetchGroups = (api: ApiClient, signal?: AbortSignal): Promise<AggregatedList | GroupList> =>
  api.get('/apis', { signal, headers: { accept: AGGREGATED_DISCOVERY_ACCEPT } });

/** Returns whether discovery lists `apiVersion` as current. From 1.27, clients fail on a version that is marked stale. */
export async function isApiVersionDiscovered(
  api: ApiClient,
  apiVersion: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const list = await fetchGroups(api, signal);
  if ('groups' in list)
    return list.groups.some(({ versions }) => versions.some(({ groupVersion }) => groupVersion === apiVersion));
  return list.items.some(({ metadata, versions = [] }) =>
    versions.some(({ version, freshness }) => `${metadata.name}/${version}` === apiVersion && freshness === 'Current'),
  );
}

/** Returns the resources of one API version: none if it is not served, or if its aggregated server is down. */
export async function discoverResources(api: ApiClient, apiVersion: string, signal?: AbortSignal): Promise<Resource[]> {
  const list = await api.get<ResourceList>(getApiRoot(apiVersion), { signal }).catch(ignoreStatus(404, 503));
  return (list?.resources ?? [])
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, singularName, kind, namespaced, shortNames }) => ({
      apiVersion,
      kind,
      plural: name,
      namespaced,
      singular: singularName,
      shortNames,
    }));
}

/** Returns the resources outside the core group, preferred versions first. */
export async function discoverGroupResources(
  api: ApiClient,
  includesVersion: (apiVersion: string) => boolean,
  signal?: AbortSignal,
): Promise<Resource[]> {
  const list = await fetchGroups(api, signal);
  if ('groups' in list) {
    const versions = list.groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion));
    return (
      await Promise.all(versions.filter(includesVersion).map((version) => discoverResources(api, version, signal)))
    ).flat();
  }
  return list.items.flatMap(({ metadata, versions }) =>
    (versions ?? []).flatMap(({ version, resources }) => {
      const apiVersion = `${metadata.name}/${version}`;
      return ((includesVersion(apiVersion) && resources) || []).map((resource) => ({
        apiVersion,
        kind: resource.responseKind?.kind ?? '',
        plural: resource.resource,
        namespaced: resource.scope === 'Namespaced',
        singular: resource.singularResource,
        shortNames: resource.shortNames,
      }));
    }),
  );
}

/** Returns a function that resolves the resource of an object, with at most one request for each API version. */
export function createKindResolver(api: ApiClient, signal?: AbortSignal) {
  const requests = new Map<string, Promise<Resource[]>>();
  let allResources: Promise<Resource[]> | undefined;
  return async ({ apiVersion, kind }: { apiVersion: string; kind: string }): Promise<Resource> => {
    const matches = (resource: Resource) => resource.kind === kind && resource.apiVersion === apiVersion;
    const stable = STABLE_RESOURCES.find(matches);
    if (stable) return stable;
    const resources = await requests.getOrInsertComputed(apiVersion, () => discoverResources(api, apiVersion, signal));
    const found = resources.find(matches);
    if (found) return found;
    allResources ??= discoverGroupResources(api, () => true, signal);
    const otherVersion = [...STABLE_RESOURCES, ...(await allResources)].find((resource) => resource.kind === kind);
    const kinds = resources.map((resource) => resource.kind);
    const advice = otherVersion ? `It has one in ${otherVersion.apiVersion}.` : formatKindAdvice(kind, kinds);
    throw new UnknownKindError(`This cluster has no kind ${kind} in ${apiVersion}. ${advice}`);
  };
}

/** Resolves any resource name that kubectl accepts: `pods`, `Pod`, `po`, `jobs.batch`, `deployments.v1.apps`. */
export async function resolveResourceName(api: ApiClient, typeName: string, signal?: AbortSignal): Promise<Resource> {
  const stable = matchName(typeName, STABLE_RESOURCES);
  if (stable) return stable;
  const [core, others] = await Promise.all([
    discoverResources(api, 'v1', signal),
    discoverGroupResources(api, () => true, signal),
  ]);
  const all = [...core, ...others];
  const found = matchName(typeName, all);
  if (found) return found;
  const advice = formatKindAdvice(typeName, all.flatMap(getLongNames));
  throw new UnknownKindError(`This cluster has no kind called "${typeName}". ${advice}`);
}

const getLongNames = ({ plural, singular, kind }: Resource) => [
  plural,
  singular || kind.toLowerCase(),
  kind.toLowerCase(),
];

function matchName(typeName: string, resources: Resource[]): Resource | undefined {
  const [name = '', ...rest] = typeName.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const inGroup = resources.filter(({ apiVersion }) => {
    const group = getApiGroup(apiVersion);
    const version = apiVersion.split('/').at(-1);
    return !qualifier || `${group}.`.startsWith(`${qualifier}.`) || qualifier === `${version}.${group}`;
  });
  return (
    inGroup.find((resource) => getLongNames(resource).includes(name)) ??
    inGroup.find(({ shortNames }) => shortNames?.includes(name))
  );
}

function formatKindAdvice(name: string, known: string[]): string {
  const nearest = known.length > 0 ? closest(name, known) : undefined;
  if (nearest && distance(name, nearest) <= 2) return `Did you mean ${nearest}?`;
  return 'Check the name and the API version, or apply its CustomResourceDefinition first.';
}
