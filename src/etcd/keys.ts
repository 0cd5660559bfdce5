// The apiserver's key layout: /registry/RESOURCE_PREFIX/[NAMESPACE/]NAME.

export const REGISTRY_PREFIX = '/registry/';

export const CRD_PREFIX = 'apiextensions.k8s.io/customresourcedefinitions';
export const API_SERVICE_PREFIX = 'apiregistration.k8s.io/apiservices';

/** The prefixes that differ from the resource name: SpecialDefaultResourcePrefixes in pkg/kubeapiserver/default_storage_factory_builder.go. */
const RESOURCE_NAMES: Record<string, string> = {
  minions: 'nodes',
  controllers: 'replicationcontrollers',
  'services/specs': 'services',
  'services/endpoints': 'endpoints',
  ingress: 'ingresses',
  podsecuritypolicy: 'podsecuritypolicies',
};

/** Returns the resource prefix of a key, such as `pods`, `services/specs` or `example.com/widgets`. */
export function getResourcePrefix(key: string): string {
  const first = key.slice(REGISTRY_PREFIX.length, key.indexOf('/', REGISTRY_PREFIX.length));
  if (first !== 'services' && !first.includes('.')) return first;
  return key.slice(REGISTRY_PREFIX.length, key.indexOf('/', REGISTRY_PREFIX.length + first.length + 1));
}

export const getResourceName = (prefix: string): string =>
  RESOURCE_NAMES[prefix] ?? prefix.slice(prefix.indexOf('/') + 1);

/** The inverse of `getResourceName`, for a built-in resource. */
export const getBuiltInPrefix = (plural: string): string =>
  Object.keys(RESOURCE_NAMES).find((prefix) => RESOURCE_NAMES[prefix] === plural) ?? plural;

export function parseObjectName(key: string): { namespace?: string; name: string } {
  const [first = '', second] = key.slice(REGISTRY_PREFIX.length + getResourcePrefix(key).length + 1).split('/');
  return second === undefined ? { name: first } : { namespace: first, name: second };
}

export const buildKey = (prefix: string, ...names: string[]): string => REGISTRY_PREFIX + [prefix, ...names].join('/');

export const isEvent = (key: string): boolean => key.startsWith(`${REGISTRY_PREFIX}events/`);

/** Objects that the apiserver derives from Services and CRDs. */
export const isApiserverManagedKey = (key: string): boolean =>
  ['ipaddresses', API_SERVICE_PREFIX].includes(getResourcePrefix(key));

/** Formats a key for a message, such as `configmaps/settings in default`. */
export function describeKey(key: string): string {
  const { namespace, name } = parseObjectName(key);
  return `${getResourceName(getResourcePrefix(key))}/${name}${namespace ? ` in ${namespace}` : ''}`;
}

export function getApiPath(key: string, apiVersion: string): string {
  const { namespace, name } = parseObjectName(key);
  const group = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespace ? `/namespaces/${namespace}` : '';
  return `${group}/${apiVersion}${scope}/${getResourceName(getResourcePrefix(key))}/${encodeURIComponent(name)}`;
}
