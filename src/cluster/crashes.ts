import { logIgnoredError } from '../support/debug.ts';
import type { ComponentExitError } from '../support/error-classes.ts';
import { appendErrorMessage } from '../support/errors.ts';
import type { ControlPlane } from './control-plane.ts';
import { formatCommand } from './record.ts';
import { wasResetKilled } from './reset-status.ts';

async function findCrashedComponent(controlPlane: ControlPlane): Promise<string | undefined> {
  const running = await controlPlane.runtime.listRunning();
  const { specs, stoppedComponents } = controlPlane.record;
  return specs.find(({ name }) => !Object.hasOwn(running, name) && !stoppedComponents?.includes(name))?.name;
}

/** Returns an error for the first component that is not running and was not stopped on request. */
export async function detectComponentCrash(
  controlPlane: ControlPlane,
  signal?: AbortSignal,
): Promise<ComponentExitError | undefined> {
  if (!(await findCrashedComponent(controlPlane))) return undefined;
  // Another operation, in any process, may be restarting it or may have recorded its stop.
  const component = await controlPlane.runExclusively(() => findCrashedComponent(controlPlane), signal);
  // A reset that was killed may have stopped it in order to restart it.
  if (!component || wasResetKilled(controlPlane.directory)) return undefined;
  const { createNotRunningError, readExitStatus } = await import('./supervisor/start-error.ts');
  const exit = await readExitStatus(controlPlane, component).catch(
    logIgnoredError(`Reading the exit status of ${component}`),
  );
  const error = await createNotRunningError(controlPlane, component, exit, 'unexpectedly');
  const command = formatCommand(controlPlane.name, 'start cluster');
  appendErrorMessage(error, `To take a component down in a test, call stopComponent. To start it again: ${command}`);
  return error;
}
