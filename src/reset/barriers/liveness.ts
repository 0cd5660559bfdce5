import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import type { Endpoint } from '../../spec/component.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { APISERVER } from '../../support/names.ts';
import { openSession } from '../store.ts';
import { pollUntil } from './poll.ts';

const RESPONSE_TIMEOUT_MS = 5000;
const RETRY_INTERVAL_MS = 50;

/** The readiness probes of etcd and the apiserver are slower, and also block on another component. */
async function sendProbe(
  controlPlane: ControlPlane,
  name: string,
  probe: Endpoint,
  signal: AbortSignal,
): Promise<unknown> {
  if (name === 'etcd') return (await openSession(controlPlane, signal)).etcd.getRevision();
  return (await controlPlane.connect(name, probe)).send('GET', name === APISERVER ? '/version' : probe.path, {
    signal,
  });
}

/** Returns the names of the `running` components that send no HTTP response, as under SIGSTOP. Any status counts. */
export async function findStalledComponents(
  controlPlane: ControlPlane,
  running: Set<string>,
  signal?: AbortSignal,
): Promise<string[]> {
  const checks = controlPlane.specs.map(async ({ name, probe }) => {
    if (!probe || !running.has(name)) return [];
    const responds = await pollUntil(
      `a response from ${name}`,
      { timeoutMs: RESPONSE_TIMEOUT_MS, signal },
      async (signal) => {
        try {
          await sendProbe(controlPlane, name, probe, signal);
          return true;
        } catch (error) {
          logIgnoredError(`probing ${name}`)(error);
          return sleep(RETRY_INTERVAL_MS, false, { signal });
        }
      },
    );
    return responds ? [] : [name];
  });
  return (await Promise.all(checks)).flat();
}
