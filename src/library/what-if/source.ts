// Reads the user's cluster. A what-if does nothing else with it.
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { getResourcePrefix } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import type { ApiClient } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getNodeName, summarizeObject } from '../../snapshot/stored-object.ts';
import { KubelingError, UsageError } from '../../support/errors.ts';
import { buildStorageKey } from '../import/select.ts';
import { type ClusterState, listKind, readClusterState } from '../placement/cluster-state.ts';

/** A cluster's state, with the further objects that decide where its pods can move. */
export interface DetailedState extends ClusterState {
  claims: KubeObject[];
  volumes: KubeObject[];
  budgets: KubeObject[];
  csiNodes: KubeObject[];
}

export async function readDetailedState(controlPlane: ControlPlane, signal: AbortSignal): Promise<DetailedState> {
  const api = await controlPlane.getApiClient();
  const kinds = ['PersistentVolumeClaim', 'PersistentVolume', 'PodDisruptionBudget', 'CSINode'];
  const [state, claims = [], volumes = [], budgets = [], csiNodes = []] = await Promise.all([
    readClusterState(controlPlane, signal),
    ...kinds.map((kind) => listKind(api, kind, { signal })),
  ]);
  return { ...state, claims, volumes, budgets, csiNodes };
}

/** The copy gets `entries`, and the changes are planned from `state`. A pod that only one has would be miscounted. */
export function assertSameState({ pods, nodes }: ClusterState, entries: EtcdState): void {
  const countKeys = (prefix: string) => [...entries.keys()].filter((key) => getResourcePrefix(key) === prefix).length;
  const isStored = (pod: KubeObject) => {
    const entry = entries.get(buildStorageKey('pods', pod));
    return entry && summarizeObject(entry).uid === pod.metadata.uid && getNodeName(entry) === (pod.spec.nodeName ?? '');
  };
  if (countKeys('pods') === pods.length && countKeys('minions') === nodes.length && pods.every(isStored)) return;
  throw new KubelingError('Pods or nodes changed while the cluster was read. Stop what changes them, and try again.');
}

/** Returns the names of the nodes that match any of `selectors`. With `optionName`, each must match a node. */
export async function selectNodeNames(
  api: ApiClient,
  selectors: string[],
  { optionName, signal }: { optionName?: string; signal: AbortSignal },
): Promise<Set<string>> {
  const lists = selectors.map(async (labelSelector) => {
    const nodes = await listKind(api, 'Node', { query: { labelSelector }, signal });
    if (nodes.length || !optionName) return nodes.map(({ metadata }) => metadata.name);
    throw new UsageError(
      `No node matches the selector ${labelSelector} of ${optionName}. See \`kubectl get nodes --show-labels\`.`,
    );
  });
  return new Set((await Promise.all(lists)).flat());
}
