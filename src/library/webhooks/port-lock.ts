import { traceStep } from '../../support/debug.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { KubelingError } from '../../support/errors.ts';
import { tryLockPort } from '../../support/ports.ts';
import { createAbortController, runWithTimeout, waitUntil } from '../../support/wait.ts';
import type { Session } from '../session.ts';

async function waitForLock({ controlPlane }: Session, port: number): Promise<Disposable> {
  const timeoutMs = controlPlane.settings.timeout;
  const createError = () =>
    new WaitTimeoutError(
      `Another test has used the webhook port ${port} for ${timeoutMs / 1000} s.\n` +
        "Omit `port` and have the operator read KUBELING_WEBHOOK_PORT, or raise the cluster's timeout.",
      timeoutMs,
    );
  // A test that timed out must not take the lock later.
  const controller = createAbortController();
  const cancel = () => controller.abort(new KubelingError(`The test ended while it waited for the port ${port}.`));
  const removeHook = controlPlane.onReset(cancel);
  return traceStep(`Waiting for the webhook port ${port}`, () =>
    runWithTimeout({ timeoutMs, createError, signal: controller.signal }, (signal) =>
      waitUntil(() => tryLockPort(port), { signal, intervalMs: 20 }),
    ),
  ).finally(removeHook);
}

/** Waits until no other cluster's webhooks point at `port`. Returns the function that releases it. */
export async function lockWebhookPort(session: Session, port: number): Promise<() => Promise<void>> {
  const locks = (session.options.parent ?? session).webhookPortLocks;
  const entry = locks.getOrInsertComputed(port, () => ({ holderCount: 0, lock: waitForLock(session, port) }));
  entry.holderCount++;
  const lock = await entry.lock.catch((error) => {
    locks.delete(port);
    throw error;
  });
  return async () => {
    if (--entry.holderCount > 0) return;
    locks.delete(port);
    lock[Symbol.dispose]();
  };
}
