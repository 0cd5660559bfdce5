import { existsSync } from 'node:fs';
import type { Settings } from '../config/schema/cluster.ts';
import { type ManifestInput, readManifests } from '../kube/manifests.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { KubelingError } from '../support/errors.ts';
import { createAbortController } from '../support/wait.ts';
import type { ControlPlane } from './control-plane.ts';

/** A dry run needs kubectl, and must not download it. */
export class KubectlNotCachedError extends KubelingError {
  override name = 'KubectlNotCachedError';
}

/** Reads manifests, and builds kustomizations with the kubectl of `kubeVersion`, which is downloaded if necessary. */
export function readManifestsForVersion(
  input: ManifestInput,
  { kubeVersion, source }: Pick<Settings, 'kubeVersion' | 'source'>,
  { signal = createAbortController().signal, dryRun, onProgress }: Partial<OperationOptions> = {},
): Promise<KubeObject[]> {
  const resolveKubectl = async () => {
    const { findKubectl } = await import('../artifacts/binaries.ts');
    const path = await findKubectl(kubeVersion, { source, signal, dryRun, onProgress });
    if (existsSync(path)) return path;
    throw new KubectlNotCachedError(
      `A kustomization needs kubectl ${kubeVersion}, which is not in the cache. Run \`kubeling fetch\` first.`,
    );
  };
  return readManifests(input, { resolveKubectl, signal });
}

export const readClusterManifests = (
  { settings, record }: ControlPlane,
  input: ManifestInput,
  signal?: AbortSignal,
): Promise<KubeObject[]> =>
  readManifestsForVersion(
    input,
    { source: settings.source, kubeVersion: record.releases?.kubernetes ?? settings.kubeVersion },
    { signal },
  );
