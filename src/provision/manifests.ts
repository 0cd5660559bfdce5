import { hash } from 'node:crypto';
import type { Settings } from '../config/schema/cluster.ts';
import { findKustomizationRoot } from '../kube/manifest-files.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { OperationOptions } from '../spec/runtime.ts';

async function readManifests(settings: Settings, options?: Partial<OperationOptions>): Promise<KubeObject[]> {
  if (settings.manifests.length === 0) return [];
  return (await import('../cluster/manifests.ts')).readManifestsForVersion(settings.manifests, settings, options);
}

/** Returns the objects that the settings declare. The user's own CRDs of cert-manager replace kubeling's. */
export async function readSettingsManifests(
  settings: Settings,
  options?: Partial<OperationOptions>,
): Promise<KubeObject[]> {
  const objects = await readManifests(settings, options);
  if (!settings.certManager) return objects;
  const { CERT_MANAGER_CRDS } = await import('./cert-manager-crds.ts');
  const isDeclared = (crd: KubeObject) =>
    objects.some(({ kind, metadata }) => kind === crd.kind && metadata.name === crd.metadata.name);
  return [...CERT_MANAGER_CRDS.filter((crd) => !isDeclared(crd)), ...objects];
}

/** Returns the output of the kustomizations in `settings.manifests`. They can read files outside their directories. */
export const buildSettingsKustomizations = (settings: Settings, signal?: AbortSignal): Promise<KubeObject[]> =>
  readManifests({ ...settings, manifests: settings.manifests.filter(findKustomizationRoot) }, { signal });

/** Returns a digest of the node groups and the manifests. */
export const computeAppliedDigest = ({ nodes }: Settings, objects: KubeObject[]): string =>
  hash('sha256', JSON.stringify([nodes, objects])).slice(0, 16);
