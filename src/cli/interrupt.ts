import { KubelingError } from '../support/errors.ts';
import { createAbortController } from '../support/wait.ts';

let interruption: AbortController | undefined;

/** After the first call, Ctrl-C aborts this signal instead of terminating the process, which allows a rollback. */
export function getInterruptSignal(): AbortSignal {
  if (interruption) return interruption.signal;
  const controller = createAbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => controller.abort(new KubelingError('Interrupted.')));
  interruption = controller;
  return controller.signal;
}

export const wasInterrupted = (): boolean => interruption?.signal.aborted ?? false;
