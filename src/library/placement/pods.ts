// What the import, the placement and a what-if need to know of a pod or a node.
import type { KubeObject, Metadata } from '../../kube/objects.ts';
import { isFinished, isReady } from '../../kube/status.ts';
import type { Volume } from '../../simulator/objects.ts';
import { FAILED_ANNOTATION, ZONE_LABEL } from '../../support/simulation.ts';

export const LEGACY_ZONE_LABEL = 'failure-domain.beta.kubernetes.io/zone';
/** `KIND/NAME` of the controller of an imported object, if that was not in the input. */
export const ABSENT_OWNER_ANNOTATION = 'import.kubeling/owner';

type OwnerReference = NonNullable<Metadata['ownerReferences']>[number];

export const getController = ({ metadata }: KubeObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** Like `getController`, but includes a controller that only the source of an import has. */
export function getOwner(object: KubeObject): { kind: string; name: string } | undefined {
  const [kind, name] = object.metadata.annotations?.[ABSENT_OWNER_ANNOTATION]?.split('/') ?? [];
  return getController(object) ?? (kind && name ? { kind, name } : undefined);
}

/** A DaemonSet's pod or a static pod, which exists only for its node. */
export const isNodePod = (pod: KubeObject): boolean =>
  getOwner(pod)?.kind === 'DaemonSet' || pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;

/** The pod is neither finished nor being deleted. */
export const isActivePod = ({ metadata, status }: KubeObject): boolean =>
  !metadata.deletionTimestamp && !isFinished(status);

export const listClaimNames = ({ metadata, spec }: KubeObject): string[] =>
  ((spec.volumes ?? []) as Volume[]).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );

export const getZone = ({ metadata: { labels } }: KubeObject): string | undefined =>
  labels?.[ZONE_LABEL] ?? labels?.[LEGACY_ZONE_LABEL];

export const isFailedNode = ({ metadata, status }: KubeObject): boolean =>
  metadata.annotations?.[FAILED_ANNOTATION] === 'true' || !isReady(status);
