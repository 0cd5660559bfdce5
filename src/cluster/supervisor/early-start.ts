// The controller-manager does nothing until the apiserver's /healthz passes, and polls it once a second (upstream:
// staging/src/k8s.io/controller-manager/app/helper.go). That check waits for two post-start hooks, which sleep for a
// second and then find their objects present (pkg/registry/{rbac,scheduling}/rest/storage_*.go).
import { once } from 'node:events';
import { createServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ComponentSpec } from '../../spec/component.ts';
import type { Address } from '../../spec/placement.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { PortInUseError } from '../../support/error-classes.ts';
import { getErrorCode } from '../../support/errors.ts';
import { APISERVER } from '../../support/names.ts';
import type { ControlPlane } from '../control-plane.ts';

/** The time from the apiserver's early probe to its full one, less a margin. */
const HOOK_SLEEP_MS = 950;
/** The least of that time: the sleep of the hooks starts before the early probe passes. */
export const MIN_HOOK_SLEEP_MS = 750;
/** With a faster launch, the gain is too small for the risk that the first poll comes too early. */
const SLOW_LAUNCH_MS = 100;
/** The time after which the controller-manager stops polling and exits, less a margin. */
export const MAX_HEALTHZ_POLL_MS = 7000;

interface EarlyStartOptions {
  /** Resolves when the apiserver is ready. */
  waitForReady(): Promise<void>;
  /** The shortest time that the runtime has needed to launch a component. */
  launchMs: number;
}

/**
 * Call it once the apiserver serves. Resolves at the earliest moment to launch a component whose first health check
 * must pass. Dispose of the result, if any, when that component is ready.
 */
export async function waitForEarlyStart(
  controlPlane: ControlPlane,
  { healthzShimAddress }: ComponentSpec,
  { waitForReady, launchMs }: EarlyStartOptions,
): Promise<Disposable | undefined> {
  const shim = healthzShimAddress && (await startHealthzShim(controlPlane, healthzShimAddress));
  if (shim) return shim;
  // A container's launch is slow enough to overlap with the end of the sleep.
  const isSlow = launchMs > SLOW_LAUNCH_MS && launchMs < HOOK_SLEEP_MS;
  await Promise.race([waitForReady(), ...(isSlow ? [sleep(HOOK_SLEEP_MS - launchMs, undefined, { ref: false })] : [])]);
  return undefined;
}

/** Accepts one connection at `address`. Returns undefined if this machine does not have that address. */
async function startHealthzShim(controlPlane: ControlPlane, address: Address): Promise<Disposable | undefined> {
  const [cert, key] = ['crt', 'key'].map((extension) => controlPlane.pki.read(`${APISERVER}.${extension}`));
  const server = createServer({ cert, key });
  server.once('connection', () => server.close());
  server.on('request', ({ url = '' }, response) => {
    // The client retries any other request immediately, and then reaches the apiserver.
    response.writeHead(url.startsWith('/healthz') ? 200 : 429, { connection: 'close', 'retry-after': '0' }).end();
  });
  try {
    await once(server.listen(address.port, address.host), 'listening');
    return { [Symbol.dispose]: () => server.close().closeAllConnections() };
  } catch (error) {
    // The program that listens there would receive every connection that is meant for the apiserver.
    if (getErrorCode(error) === 'EADDRINUSE') throw new PortInUseError(APISERVER, address);
    return logIgnoredError('Starting the /healthz shim')(error);
  }
}
