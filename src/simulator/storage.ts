// A provisioner and resizer of volumes, which have content only on real nodes. The controller-manager binds them to their claims.

import { ignoreStatus } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { NODES_PATH, ZONE_LABEL } from '../support/simulation.ts';
import { parseQuantity } from '../support/units.ts';
import { matchesNodeSelector } from './checks/node-selector.ts';
import type { SimulatorClient } from './client.ts';
import { convertToLocalVolume, selectVolumeNode } from './local-volumes.ts';
import type { NodeController } from './nodes.ts';
import type { NodeSelector, NodeSelectorRequirement } from './objects.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';

export const CLAIMS_PATH = '/api/v1/persistentvolumeclaims';
export const VOLUMES_PATH = '/api/v1/persistentvolumes';
const CLASSES_PATH = '/apis/storage.k8s.io/v1/storageclasses';
const PROVISIONER = 'kubeling/simulator';
export const CSI_DRIVER = 'kubeling';
const PROVISIONED_BY_ANNOTATION = 'pv.kubernetes.io/provisioned-by';
const SELECTED_NODE_ANNOTATION = 'volume.kubernetes.io/selected-node';

export interface StorageOptions {
  client: SimulatorClient;
  queue: WorkQueue;
  nodes: NodeController;
  /** The names besides `kubeling/simulator` that the simulator provisions for. */
  provisioners: string[];
}

interface TopologyTerm {
  matchLabelExpressions?: { key: string; values: string[] }[];
}

export async function createDefaultClass(client: SimulatorClient, hasRealNodes = false): Promise<void> {
  const metadata = { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  // A volume with content is on one node, which the scheduler must choose.
  const volumeBindingMode = hasRealNodes ? 'WaitForFirstConsumer' : undefined;
  await client
    .write('storageclasses', 'POST', CLASSES_PATH, { metadata, provisioner: PROVISIONER, volumeBindingMode })
    .catch(ignoreStatus(409));
}

const isSimulated = (provisioner: string | undefined, { provisioners }: StorageOptions) =>
  provisioner === PROVISIONER || provisioners.includes(provisioner ?? '');

/** The controller-manager sets this annotation when no volume matches the claim and its class's binding mode allows. */
const getProvisioner = ({ metadata: { annotations } }: KubeObject) =>
  annotations?.['volume.kubernetes.io/storage-provisioner'] ??
  annotations?.['volume.beta.kubernetes.io/storage-provisioner'];

/** The apiserver accepts a larger request only if the claim's class allows expansion. */
const needsExpansion = ({ spec, status }: KubeObject) =>
  status.phase === 'Bound' &&
  parseQuantity(spec.resources.requests.storage) > parseQuantity(status.capacity?.storage ?? '');

const getClaimPath = ({ metadata }: KubeObject) =>
  `/api/v1/namespaces/${metadata.namespace}/persistentvolumeclaims/${metadata.name}`;

export function createClaimHandler(options: StorageOptions): EventHandler<KubeObject> {
  const needsWork = (claim: KubeObject) =>
    !claim.metadata.deletionTimestamp &&
    isSimulated(getProvisioner(claim), options) &&
    (!claim.spec.volumeName || needsExpansion(claim));
  const reconcileClaim = async (claim: KubeObject) => {
    if (needsWork(claim)) await (claim.spec.volumeName ? expandClaim : provisionVolume)(claim, options);
  };
  return {
    onUpdate(claim) {
      // The job reads the claim again, because a volume for a deleted claim would leak.
      if (needsWork(claim)) options.queue.add(getClaimPath(claim), reconcileClaim);
    },
  };
}

async function provisionVolume(claim: KubeObject, options: StorageOptions): Promise<void> {
  const { client } = options;
  const { namespace, name, uid, annotations } = claim.metadata;
  const { accessModes, volumeMode, resources } = claim.spec;
  const storageClassName = annotations?.['volume.beta.kubernetes.io/storage-class'] ?? claim.spec.storageClassName;
  const {
    reclaimPolicy,
    mountOptions,
    allowedTopologies = [],
  } = await client.get(`${CLASSES_PATH}/${storageClassName}`);
  const provisioner = getProvisioner(claim) as string;
  const required = await selectTopology(claim, allowedTopologies, options);
  const volume = {
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY_ANNOTATION]: provisioner } },
    spec: {
      capacity: { storage: resources.requests.storage },
      accessModes,
      volumeMode,
      storageClassName,
      mountOptions,
      persistentVolumeReclaimPolicy: reclaimPolicy,
      nodeAffinity: required && { required },
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      // Not hostPath, for which the controller-manager accesses its own disk. A CSI driver's name has no slash.
      csi: { driver: provisioner.includes('/') ? CSI_DRIVER : provisioner, volumeHandle: uid },
    },
  };
  const realNode = selectVolumeNode(options.nodes.records, annotations?.[SELECTED_NODE_ANNOTATION]);
  await client
    .write('persistentvolumes', 'POST', VOLUMES_PATH, realNode ? convertToLocalVolume(volume, realNode) : volume)
    .catch(ignoreStatus(409));
}

/** Returns the node affinity of a new volume: the zone and allowed topology of the selected node, or an allowed topology. */
async function selectTopology(
  { metadata, spec }: KubeObject,
  allowedTopologies: TopologyTerm[],
  { client, nodes }: StorageOptions,
): Promise<NodeSelector | undefined> {
  const terms = allowedTopologies.map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map(
      ({ key, values }): NodeSelectorRequirement => ({ key, operator: 'In', values }),
    ),
  }));
  const allowed = terms.length ? { nodeSelectorTerms: terms } : undefined;
  // A volume that many nodes write is a network file system, which belongs to no zone.
  if (spec.accessModes.includes('ReadWriteMany')) return allowed;
  const selectedName = metadata.annotations?.[SELECTED_NODE_ANNOTATION];
  const labels = selectedName
    ? (await client.get(`${NODES_PATH}/${selectedName}`)).metadata.labels
    : allowed && nodes.records.values().find((node) => matchesNodeSelector(allowed, node))?.labels;
  if (!labels) return allowed;
  const keys = new Set([
    ZONE_LABEL,
    ...terms.flatMap(({ matchExpressions }) => matchExpressions.map(({ key }) => key)),
  ]);
  const matchExpressions = [...keys].flatMap((key) =>
    labels[key] ? { key, operator: 'In', values: [labels[key]] } : [],
  );
  return matchExpressions.length ? { nodeSelectorTerms: [{ matchExpressions }] } : undefined;
}

async function expandClaim(claim: KubeObject, { client }: StorageOptions): Promise<void> {
  const capacity = { storage: claim.spec.resources.requests.storage };
  await client.merge('persistentvolumes', `${VOLUMES_PATH}/${claim.spec.volumeName}`, { spec: { capacity } });
  const body = { ...claim, status: { ...claim.status, capacity } };
  await client.write('persistentvolumeclaims/status', 'PUT', `${getClaimPath(claim)}/status`, body);
}

export function createVolumeHandler(options: StorageOptions): EventHandler<KubeObject> {
  const needsDeletion = ({ metadata, spec, status }: KubeObject) =>
    isSimulated(metadata.annotations?.[PROVISIONED_BY_ANNOTATION], options) &&
    !metadata.deletionTimestamp &&
    status.phase === 'Released' &&
    spec.persistentVolumeReclaimPolicy === 'Delete';
  const deleteVolume = async (volume: KubeObject) => {
    const { name, resourceVersion } = volume.metadata;
    if (!needsDeletion(volume)) return;
    await options.client.write('persistentvolumes', 'DELETE', `${VOLUMES_PATH}/${name}`, {
      preconditions: { resourceVersion },
    });
  };
  return {
    onUpdate(volume) {
      if (needsDeletion(volume)) options.queue.add(`${VOLUMES_PATH}/${volume.metadata.name}`, deleteVolume, volume);
    },
  };
}
