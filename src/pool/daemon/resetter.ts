// The part of a pool daemon that is slow to load. It is imported when the first lease is released.

import { rmSync } from 'node:fs';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { describeLeaseFailure } from '../../cluster/lease-failure.ts';
import { getIdentitiesDirectory, prepareLeaseCertificate } from '../../cluster/lease-identity.ts';
import { openControlPlane } from '../../cluster/open.ts';
import { describeProcess } from '../../process/identity.ts';
import { findProcessesByTag } from '../../process/tags.ts';
import { assertClusterClean, resetCluster } from '../../reset/restore.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';
import { hasNodeSpec } from '../../support/real-nodes.ts';

export interface ClusterResetter {
  kubeconfigPath: string;
  /** Does a part of the next reset in advance, while a client holds the lease. */
  prepareReset(): Promise<void>;
  reset(signal: AbortSignal): Promise<void>;
  /** Throws unless the cluster can be leased. A reset that has just ended has verified its objects and components. */
  verify(options: { isJustReset: boolean }, signal: AbortSignal): Promise<void>;
  describeFailure(startTime: number): Promise<string | undefined>;
  /** The cluster's settings at the last reset, as JSON. */
  getSettings(): string;
}

export async function openClusterResetter(name: string): Promise<ClusterResetter> {
  const controlPlane = await openControlPlane(name);
  let storeNextCertificate: (() => void) | undefined;
  return {
    kubeconfigPath: controlPlane.kubeconfigPath,
    async reset(signal) {
      (storeNextCertificate ?? (await prepareLeaseCertificate(controlPlane)))();
      storeNextCertificate = undefined;
      rmSync(getIdentitiesDirectory(controlPlane), { recursive: true, force: true });
      await resetCluster(controlPlane, { signal });
      // It may write or delete too rarely for a reset to detect that, and would then affect the next lease.
      const [client] = findProcessesByTag('KUBECONFIG', controlPlane.kubeconfigPath);
      if (client) throw new KubelingError(`A client outlived its lease: ${describeProcess(client.pid)}.`);
    },
    async prepareReset() {
      storeNextCertificate = await prepareLeaseCertificate(controlPlane);
    },
    async verify({ isJustReset }, signal) {
      await Promise.all([
        isJustReset || assertClusterClean(controlPlane, signal),
        assertImagesUnchanged(controlPlane, signal),
      ]);
    },
    // The lock reloads the record, which the holder may have changed.
    describeFailure: (startTime) =>
      controlPlane.runExclusively(() => describeLeaseFailure(controlPlane, startTime)).catch(getErrorMessage),
    getSettings: () => JSON.stringify(controlPlane.settings),
  };
}

/** The pool key covers binaries, but not the content of an image tag. */
async function assertImagesUnchanged(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const { settings, specs, runtime, record } = controlPlane;
  if (settings.runtime !== 'docker') return;
  if (settings.images && hasNodeSpec(specs))
    await (await import('../../cluster/real-nodes/images.ts')).assertConfiguredImagesCurrent(controlPlane, signal);
  const artifacts = await runtime.resolveArtifacts(specs, { signal });
  for (const [name, { location, digest }] of Object.entries(artifacts)) {
    if (digest !== record.artifacts[name]?.digest)
      throw new KubelingError(`The image ${location} of "${name}" has changed.`);
  }
}
