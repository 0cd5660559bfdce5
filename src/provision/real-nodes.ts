// The steps of a create or an apply that concern real nodes.
import type { ControlPlane } from '../cluster/control-plane.ts';
import { loadImages } from '../cluster/real-nodes/images.ts';
import { isPodFailing, isPodServing } from '../cluster/real-nodes/pods.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import type { KubeObject } from '../kube/objects.ts';
import { isFinished } from '../kube/status.ts';
import { waitForSettledPods } from '../reset/real-nodes.ts';
import { WaitTimeoutError } from '../support/error-classes.ts';
import { runWithTimeout } from '../support/wait.ts';

export async function loadConfiguredImages(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const { settings } = controlPlane;
  for (const source of settings.images ?? [])
    await runWithClusterTimeout('Loading an image', settings, signal, (signal) =>
      loadImages(controlPlane, source, signal),
    );
}

function isInitialPodSettled(pod: KubeObject): boolean {
  const runsToCompletion = pod.spec.restartPolicy !== 'Always' && pod.metadata.ownerReferences?.[0]?.kind === 'Job';
  return isFinished(pod.status) || isPodFailing(pod) || (isPodServing(pod) && !runsToCompletion);
}

/** Waits until the pods of the manifests run or fail, so that the baseline has them as a test will find them. */
export async function waitForInitialPods(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const timeoutMs = controlPlane.settings.timeout / 2;
  const createError = () => new WaitTimeoutError(`Some pods are not ready after ${timeoutMs / 1000} s.`, timeoutMs);
  try {
    await runWithTimeout({ timeoutMs, createError, signal }, (signal) =>
      waitForSettledPods(controlPlane, isInitialPodSettled, signal),
    );
  } catch (error) {
    if (!(error instanceof WaitTimeoutError) || signal.aborted) throw error;
    process.emitWarning(`${error.message}\nA reset starts them again, and does not wait for them.`, 'KubelingWarning');
  }
}
