// A probe shows that a component serves. It can still exit a moment later, when it acts on its configuration.
import { setTimeout as sleep } from 'node:timers/promises';
import { hasKubernetesFeature } from '../../components/versions.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { logIgnoredError, traceStep } from '../../support/debug.ts';
import { CONTROLLER_MANAGER } from '../../support/names.ts';
import { createAbortController, waitUntil } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { createExitError, createNotRunningError, readExitStatus } from './start-error.ts';

const OBSERVATION_MS = 300;
/** For a controller-manager that adds no health check: it is not the leader, or has no controller to run. */
const MAX_CONTROLLER_START_MS = 5000;
/** Before 1.23 the controller-manager does not report its controllers. */
const UNREPORTED_CONTROLLER_START_MS = 1000;
/** In /healthz?verbose. The checks of the controllers are added once all of them are constructed. */
const CONTROLLER_CHECK = /^\[.\](?!(ping|log|leaderElection) )/m;

/** Rejects if a component exits shortly after it passed its probe. `names` are the components that were just started. */
export async function assertComponentsStable(
  controlPlane: ControlPlane,
  names: string[],
  parent: AbortSignal,
): Promise<void> {
  const controller = createAbortController();
  const signal = AbortSignal.any([parent, controller.signal]);
  const { specs, runtime, record, settings } = controlPlane;
  // The later steps of a create exercise the stock components, so only a user's program needs the delay there.
  const observed = specs.filter(({ name }) => {
    const { binary, image } = settings.components[name] ?? {};
    return names.includes(name) && (record.phase !== 'creating' || binary || image);
  });
  const rejectOnExit = async ({ name }: ComponentSpec) => {
    const exit = await runtime.waitForExit(name, signal);
    controller.abort(await createExitError(controlPlane, name, exit, 'right after it became ready'));
  };
  const watchers = observed.map((spec) => rejectOnExit(spec).catch((error) => controller.abort(error)));
  try {
    await traceStep('Checking that the components stay up', () =>
      Promise.all(observed.map((spec) => waitForStartup(controlPlane, spec, signal))),
    );
    signal.throwIfAborted();
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    controller.abort();
    await Promise.all(watchers);
  }
  await assertComponentsRunning(controlPlane);
}

export async function assertComponentsRunning(controlPlane: ControlPlane): Promise<void> {
  const running = await controlPlane.runtime.listRunning();
  const exited = controlPlane.specs.find(({ name }) => !Object.hasOwn(running, name));
  if (!exited) return;
  const exit = await readExitStatus(controlPlane, exited.name);
  throw await createNotRunningError(controlPlane, exited.name, exit, 'right after it became ready');
}

async function waitForStartup(controlPlane: ControlPlane, { name, probe }: ComponentSpec, signal: AbortSignal) {
  if (name !== CONTROLLER_MANAGER || !probe) return sleep(OBSERVATION_MS, undefined, { signal });
  if (!hasKubernetesFeature('controllerHealthChecks', controlPlane.kubeVersion)) {
    return sleep(UNREPORTED_CONTROLLER_START_MS, undefined, { signal });
  }
  const deadline = performance.now() + MAX_CONTROLLER_START_MS;
  const hasControllers = async () => {
    const { body } = await (await controlPlane.connect(name, probe)).send('GET', '/healthz?verbose', { signal });
    return CONTROLLER_CHECK.test(body.toString());
  };
  await waitUntil(
    async () => performance.now() > deadline || (await hasControllers().catch(logIgnoredError(`Probing ${name}`))),
    { signal, intervalMs: 20 },
  );
}
