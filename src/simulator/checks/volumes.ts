// The checks before a pod's sandbox exists: pkg/kubelet/volumemanager/populator, and the plugins in pkg/volume.
import type { Lookup } from '../object-cache.ts';
import { type KeyProjection, listContainers, type Pod, type Volume, type VolumeProjection } from '../objects.ts';
import type { Failure } from './admission.ts';
import { CREATES_HINT, findUnknownContainer } from './container-config.ts';
import { type LabeledNode, matchesNodeSelector } from './node-selector.ts';

export interface VolumeContext {
  pod: Pod;
  node: LabeledNode;
  lookup: Lookup;
  minorVersion: number;
  /** CSI drivers that count as installed without a CSIDriver object. */
  csiDrivers: ReadonlySet<string>;
}

/** Volume sources that no plugin serves, from that minor version on. A flexVolume needs an executable on the node. */
const UNSERVED_SOURCES = {
  flexVolume: 0,
  scaleIO: 22,
  flocker: 25,
  quobyte: 25,
  storageos: 25,
  glusterfs: 26,
  cephfs: 31,
  rbd: 31,
};

/** The controller-manager publishes it shortly after a namespace is created, and every pod's token volume projects it. */
const ROOT_CA_CONFIG_MAP = 'kube-root-ca.crt';

const DRIVER_HINT = "Apply its CSIDriver, or add its name to kubeling's `provisioners`.";

/** Returns a `FailedMount` failure for each volume that a container uses and a kubelet could not mount. */
export function checkVolumes(context: VolumeContext): Failure[] {
  const isUsed = ({ name }: Volume) =>
    isUsedAs(context.pod, name, 'volumeMounts') || isUsedAs(context.pod, name, 'volumeDevices');
  return (context.pod.spec.volumes ?? []).filter(isUsed).flatMap((volume) => {
    const message = checkVolume(volume, context);
    return message ? { reason: 'FailedMount', message } : [];
  });
}

const isUsedAs = (pod: Pod, volumeName: string, field: 'volumeMounts' | 'volumeDevices') =>
  listContainers(pod).some((container) => container[field]?.some(({ name }) => name === volumeName));

const formatSetUpError = (name: string, error: string | undefined) =>
  error && `MountVolume.SetUp failed for volume "${name}" : ${error}`;

const formatProcessingError = (name: string, error: string | undefined) =>
  error &&
  `Unable to attach or mount volumes: unmounted volumes=[${name}], unattached volumes=[], failed to process volumes=[${name}]: ${error}`;

function checkVolume(volume: Volume, context: VolumeContext): string | undefined {
  const { name, persistentVolumeClaim, ephemeral, projected, csi } = volume;
  if (persistentVolumeClaim) return checkClaim(name, persistentVolumeClaim.claimName, context);
  if (ephemeral) return checkClaim(name, `${context.pod.metadata.name}-${name}`, context);
  if (csi) return formatSetUpError(name, checkCsiDriver(csi.driver, context));
  const projectionError = (projected?.sources ?? [volume])
    .map((source) => checkProjection(source, context))
    .find(Boolean);
  return (
    formatSetUpError(name, projectionError) ??
    formatProcessingError(name, checkPlugin(name, Object.keys(volume), context))
  );
}

function checkProjection(
  { secret, configMap, downwardAPI }: VolumeProjection,
  context: VolumeContext,
): string | undefined {
  if (secret) return checkKeys('secret', secret, context);
  if (configMap && configMap.name !== ROOT_CA_CONFIG_MAP) return checkKeys('configmap', configMap, context);
  return downwardAPI?.items
    ?.map(({ resourceFieldRef }) => findUnknownContainer(context.pod, resourceFieldRef))
    .find(Boolean);
}

function checkKeys(
  kind: 'secret' | 'configmap',
  projection: KeyProjection,
  { pod, lookup }: VolumeContext,
): string | undefined {
  const { secretName, name = secretName ?? '', optional, items } = projection;
  if (optional) return undefined;
  const stored = lookup(`${kind}s`, `${pod.metadata.namespace}/${name}`);
  if (!stored) return `${kind} "${name}" not found. ${CREATES_HINT}`;
  const missing = items?.find(({ key }) => !stored.keys.includes(key) && !stored.binaryKeys.includes(key));
  if (!missing) return undefined;
  return kind === 'secret'
    ? `references non-existent secret key: ${missing.key}`
    : `configmap references non-existent config key: ${missing.key}`;
}

function checkPlugin(name: string, fieldNames: string[], { minorVersion }: VolumeContext): string | undefined {
  const isUnserved = (field: string) => minorVersion >= UNSERVED_SOURCES[field as keyof typeof UNSERVED_SOURCES];
  if (!fieldNames.some(isUnserved)) return undefined;
  return `failed to get Plugin from volumeSpec for volume "${name}" err=no volume plugin matched`;
}

function checkCsiDriver(driver: string, { csiDrivers, lookup }: VolumeContext): string | undefined {
  if (csiDrivers.has(driver) || lookup('csidrivers', driver)) return undefined;
  return `kubernetes.io/csi: mounter.SetUpAt failed to get CSI client: driver name ${driver} not found in the list of registered CSI drivers. ${DRIVER_HINT}`;
}

function checkClaim(name: string, claimName: string, context: VolumeContext): string | undefined {
  const { pod, node, lookup } = context;
  const claimKey = `${pod.metadata.namespace}/${claimName}`;
  const formatClaimError = (error: string) => formatProcessingError(name, `error processing PVC ${claimKey}: ${error}`);
  const claim = lookup('persistentvolumeclaims', claimKey);
  if (!claim)
    return formatClaimError(`failed to fetch PVC from API server: persistentvolumeclaims "${claimName}" not found`);
  if (claim.isTerminating) return formatClaimError('PVC is being deleted');
  const { volumeName } = claim;
  if (!volumeName) return formatClaimError('PVC is not bound');
  const volume = lookup('persistentvolumes', volumeName);
  if (!volume)
    return formatClaimError(
      `failed to fetch PV ${volumeName} from API server: persistentvolumes "${volumeName}" not found`,
    );
  const invalidField = volume.volumeMode === 'Block' ? 'volumeMounts' : 'volumeDevices';
  if (isUsedAs(pod, name, invalidField)) {
    return formatProcessingError(
      name,
      `volume ${name} has volumeMode ${volume.volumeMode}, but is specified in ${invalidField}`,
    );
  }
  if (!matchesNodeSelector(volume.nodeSelector, node)) {
    return `MountVolume.NodeAffinity check failed for volume "${volumeName}" : no matching NodeSelectorTerms`;
  }
  if (volume.csiDriver) return formatSetUpError(volumeName, checkCsiDriver(volume.csiDriver, context));
  return formatProcessingError(name, checkPlugin(volumeName, volume.fieldNames, context));
}
