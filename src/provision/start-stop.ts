import type { ControlPlane } from '../cluster/control-plane.ts';
import { assertClusterCreated } from '../cluster/open.ts';
import { stopAllComponents } from '../cluster/supervisor/components.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { ComponentExitError } from '../support/error-classes.ts';
import { countNodeSpecs } from '../support/real-nodes.ts';
import { createAbortController } from '../support/wait.ts';
import { resolveArtifacts } from './plan.ts';
import { reconcileComponents } from './reconcile.ts';

export type StartClusterOptions = Partial<Pick<OperationOptions, 'signal' | 'onProgress'>>;

const isEtcdExit = (error: unknown) => error instanceof ComponentExitError && error.component === 'etcd';

/** Starts the stopped components with their existing data. Certificates that are about to expire are renewed. */
export function startCluster(
  controlPlane: ControlPlane,
  { signal = createAbortController().signal, onProgress }: StartClusterOptions = {},
): Promise<void> {
  return controlPlane.runExclusively(async () => {
    assertClusterCreated(controlPlane.record);
    const operationOptions = { signal, onProgress };
    // As simulated nodes do, real ones keep the number that they were scaled to.
    const realNodeCounts = countNodeSpecs(controlPlane.specs);
    const resolved = await resolveArtifacts(controlPlane, controlPlane.settings, operationOptions, realNodeCounts);
    const { etcd } = controlPlane.record.artifacts;
    await reconcileComponents(controlPlane, resolved, operationOptions).catch((error) => {
      // The version is recorded before the launch, so that a killed start cannot allow a downgrade.
      // A newer etcd that failed to start has not upgraded the data, so the previous one must stay acceptable.
      if (etcd && etcd.version !== resolved.versions.etcd && isEtcdExit(error))
        controlPlane.updateRecord({ artifacts: { ...resolved.artifacts, etcd } });
      throw error;
    });
  }, signal);
}

export function stopCluster(controlPlane: ControlPlane): Promise<void> {
  return controlPlane.runExclusively(() => stopAllComponents(controlPlane));
}
