// The objects that belong to one running cluster. They are neither restored nor copied to another cluster.
import { API_SERVICE_PREFIX, buildKey, getResourcePrefix, parseObjectName } from '../etcd/keys.ts';
import { type EtcdEntry, type EtcdState, filterState } from '../etcd/state.ts';
import { IDENTITY_LABEL, TRANSIENT_LABEL } from '../support/labels.ts';
import { AnyObject, ConfigMap, ObjectMeta, Secret } from './messages.ts';
import { decodeObject, hasLabel, patchObject, summarizeObject } from './stored-object.ts';

/** Identifies the writes and leases of a cluster's components. */
export interface ComponentIdentities {
  /** Their names in `metadata.managedFields`. */
  managers: Set<string>;
  /** The keys of their leader-election leases. */
  leases: Set<string>;
}

const ADDRESS_PREFIXES = new Set(['masterleases', 'peerserverleases']);
const NODE_LEASES = buildKey('leases', 'kube-node-lease', '');

export const isNodeLease = (key: string): boolean => key.startsWith(NODE_LEASES);

/** Returns whether a key is a heartbeat or an address, which is neither saved nor restored. */
export function isInstanceSpecific(key: string, entry: EtcdEntry, components: ComponentIdentities): boolean {
  const prefix = getResourcePrefix(key);
  if (prefix !== 'leases') return ADDRESS_PREFIXES.has(prefix) || hasLabel(entry, IDENTITY_LABEL);
  if (isNodeLease(key) || components.leases.has(key)) return true;
  return summarizeObject(entry).managedFields.some(({ manager }) => components.managers.has(manager));
}

/** Returns whether a restore of `saved` keeps a live key. A node's lease is deleted with its node. */
export const isPreservedOnRestore = (
  key: string,
  live: EtcdEntry,
  saved: EtcdState,
  components: ComponentIdentities,
): boolean =>
  isNodeLease(key)
    ? saved.has(buildKey('minions', parseObjectName(key).name))
    : // A chart's APIService in the saved state replaces the simulator's of the same name.
      !(getResourcePrefix(key) === API_SERVICE_PREFIX && saved.has(key)) && isInstanceSpecific(key, live, components);

export const filterSavableEntries = (live: EtcdState, components: ComponentIdentities): EtcdState =>
  filterState(live, (key, entry) => !isInstanceSpecific(key, entry, components) && !hasLabel(entry, TRANSIENT_LABEL));

const CLUSTER_SPECIFIC_KEYS = [
  buildKey('configmaps', 'kube-system', 'extension-apiserver-authentication'),
  buildKey('services/endpoints', 'default', 'kubernetes'),
  buildKey('endpointslices', 'default', 'kubernetes'),
];
/** The controller-manager publishes the cluster's CA under this key prefix, and deletes every other bundle there. */
const APISERVER_BUNDLE_PREFIX = buildKey('clustertrustbundles', 'kubernetes.io:kube-apiserver-serving:');
const KUBE_SYSTEM = buildKey('namespaces', 'kube-system');
const ROOT_CA = 'kube-root-ca.crt';
export const TOKEN_TYPE = 'kubernetes.io/service-account-token';

export const isEncrypted = ({ value }: EtcdEntry): boolean => value.toString('latin1', 0, 8) === 'k8s:enc:';

/** Returns the state of another cluster with the CAs and addresses of `own`. */
export function adaptForeignState(foreign: EtcdState, own: EtcdState, ca: string): EtcdState {
  const adapted = new Map(foreign);
  for (const [key, entry] of foreign) {
    const prefix = getResourcePrefix(key);
    const isRootCa = prefix === 'configmaps' && parseObjectName(key).name === ROOT_CA;
    if (isEncrypted(entry)) {
      if (isRootCa || prefix === 'secrets') adapted.set(key, { ...entry, mayBeRewritten: true });
    } else if (isRootCa) {
      adapted.set(key, patchObject(ConfigMap, entry, { data: [{ key: 'ca.crt', value: ca }] }));
    } else if (prefix === 'secrets' && decodeObject(Secret, entry)?.type === TOKEN_TYPE) {
      // The token controller fills it again, with this cluster's key and CA.
      adapted.set(key, patchObject(Secret, entry, { data: undefined }));
    }
  }
  const bundleKeys = [...foreign.keys(), ...own.keys()].filter((key) => key.startsWith(APISERVER_BUNDLE_PREFIX));
  for (const key of [...CLUSTER_SPECIFIC_KEYS, ...bundleKeys]) {
    const entry = own.get(key);
    if (entry) adapted.set(key, entry);
    else adapted.delete(key);
  }
  const [foreignNamespace, ownNamespace] = [foreign.get(KUBE_SYSTEM), own.get(KUBE_SYSTEM)];
  // Tools use this namespace's UID as the cluster's ID.
  if (foreignNamespace && ownNamespace)
    adapted.set(KUBE_SYSTEM, replaceUid(foreignNamespace, summarizeObject(ownNamespace).uid));
  return adapted;
}

function replaceUid(entry: EtcdEntry, uid: string | undefined): EtcdEntry {
  const object = decodeObject(AnyObject, entry);
  return object ? patchObject(AnyObject, entry, { metadata: ObjectMeta.patch(object.metadata, { uid }) }) : entry;
}
