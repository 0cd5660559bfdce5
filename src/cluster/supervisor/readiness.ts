import type { HttpClient } from '../../kube/http.ts';
import type { ComponentSpec, Endpoint } from '../../spec/component.ts';
import { traceStep } from '../../support/debug.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { appendErrorMessage, getErrorMessage } from '../../support/errors.ts';
import { runWithTimeout, sleepUnlessAborted, waitUntil } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { createExitError, describeComponentFailure } from './start-error.ts';

/** A component without a probe is ready once it has run for this long. An invalid flag makes it exit sooner. The join checks a real node. */
const MIN_UPTIME_MS = 300;

/** A GET request that returns 200 when the awaited condition holds. */
export interface ReadinessCheck {
  getClient(): Promise<HttpClient>;
  path: string;
  /** Returns the time to add to the interval after a failed request. */
  getRetryDelayMs?(): number;
}

export function createReadinessCheck(
  controlPlane: ControlPlane,
  component: string,
  probe: Endpoint | undefined,
): ReadinessCheck | undefined {
  return probe && { getClient: () => controlPlane.connect(component, probe), path: probe.path };
}

/** Resolves when `check` passes. Rejects when the component exits or the cluster's timeout expires. */
export async function waitUntilReady(
  controlPlane: ControlPlane,
  spec: ComponentSpec,
  signal?: AbortSignal,
  check = createReadinessCheck(controlPlane, spec.name, spec.probe),
): Promise<void> {
  const { name } = spec;
  const timeoutMs = controlPlane.settings.timeout;
  let runningSince: number | undefined;
  let lastResponse = 'no response';
  const isReady = async (signal: AbortSignal) => {
    if (!check) {
      runningSince ??= Object.hasOwn(await controlPlane.runtime.listRunning(), name) ? performance.now() : undefined;
      return runningSince !== undefined && (!!spec.node || performance.now() - runningSince > MIN_UPTIME_MS);
    }
    try {
      const { status, body } = await (await check.getClient()).send('GET', check.path, { signal });
      if (status === 200) return true;
      lastResponse = `${status} ${summarizeFailedChecks(body.toString())}`;
    } catch (error) {
      // A credential that cannot be read will not appear by waiting.
      if ((error as NodeJS.ErrnoException).syscall === 'open') throw error;
      if (!signal.aborted) lastResponse = getErrorMessage(error);
    }
    const delayMs = check.getRetryDelayMs?.() ?? 0;
    if (delayMs > 0) await sleepUnlessAborted(delayMs, signal);
    return false;
  };
  const createError = () => {
    const response = check ? `\nGET ${check.path} last returned: ${lastResponse.trim()}` : '';
    const message = `${name} was not ready within ${timeoutMs / 1000} s. Raise --timeout if it is only slow.`;
    return new WaitTimeoutError(message + response, timeoutMs);
  };
  const raceExit = (signal: AbortSignal) =>
    Promise.race([
      waitUntil(() => isReady(signal), { signal }).then(() => undefined),
      controlPlane.runtime.waitForExit(name, signal),
    ]);
  const exit = await traceStep(`Waiting for ${name}${check ? ` (GET ${check.path})` : ''}`, () =>
    runWithTimeout({ timeoutMs, createError, signal }, raceExit),
  ).catch(async (error) => {
    if (!(error instanceof WaitTimeoutError) || signal?.aborted) throw error;
    throw appendErrorMessage(error, await describeComponentFailure(controlPlane, name));
  });
  if (exit) throw await createExitError(controlPlane, name, exit, 'while starting');
}

const summarizeFailedChecks = (body: string) => (body.match(/^\[-\]\S+/gm)?.join(' ') ?? body).slice(0, 300);
