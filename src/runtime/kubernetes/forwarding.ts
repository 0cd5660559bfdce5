import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startDaemon } from '../../process/helper-process.ts';
import { getProcessIdentity, isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { readIdentityFile, writeIdentityFile } from '../../process/identity-file.ts';
import type { Address } from '../../spec/placement.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { PortInUseError } from '../../support/error-classes.ts';
import { KubelingError } from '../../support/errors.ts';
import { resolveDistFile } from '../../support/files.ts';
import { waitUntil } from '../../support/wait.ts';
import { getForwardedAddresses, type PlacedComponent } from './state.ts';

/** The forwarder's one message to the process that started it. */
export type ForwarderReport = { listening: true } | { listening: false; message: string; usedAddress?: Address };

const getRecordPath = (directory: string, component: string) => join(directory, 'forwarders', `${component}.json`);

export const readForwarderIdentity = (directory: string, component: string): ProcessIdentity | undefined =>
  readIdentityFile(getRecordPath(directory, component));

/** Returns whether the component has ports to forward but no forwarder process, for example after a reboot. */
export function isForwarderMissing(directory: string, component: string, placed: PlacedComponent | undefined): boolean {
  if (!Object.keys(getForwardedAddresses(placed)).length) return false;
  const forwarder = readForwarderIdentity(directory, component);
  return !forwarder || !isProcessAlive(forwarder);
}

/** Starts the process that forwards a component's ports, and waits until it listens. */
export async function startForwarder(directory: string, component: string): Promise<void> {
  const args = [resolveDistFile('forwarder.js'), directory, component];
  const child = startDaemon({ name: `forwarder of ${component}`, args, cwd: directory, ipc: true });
  try {
    const reported = new Promise<ForwarderReport>((resolve, reject) => {
      child
        .once('message', resolve)
        .once('disconnect', () => resolve({ listening: false, message: 'its process exited' }))
        .once('error', reject);
    });
    const identity = child.pid && getProcessIdentity(child.pid);
    // Durable, because the first command after a reboot restarts the forwarder from this record.
    if (identity) writeIdentityFile(getRecordPath(directory, component), identity, { durable: true });
    const outcome = await reported;
    if (outcome.listening) return;
    if (outcome.usedAddress) throw new PortInUseError(component, outcome.usedAddress);
    throw new KubelingError(`Cannot forward a port to ${component}: ${outcome.message}`);
  } finally {
    if (child.connected) child.disconnect();
  }
}

/**
 * Restarts a forwarder that exited without being stopped. If its port is in use, the component's next start reports it.
 */
export async function restartDeadForwarder(directory: string, component: string): Promise<void> {
  const forwarder = readForwarderIdentity(directory, component);
  if (forwarder && !isProcessAlive(forwarder))
    await startForwarder(directory, component).catch(logIgnoredError(`Restarting the forwarder of ${component}`));
}

export async function stopForwarder(directory: string, component: string): Promise<void> {
  const forwarder = readForwarderIdentity(directory, component);
  // Without a start token, the pid may have been reused. A forwarder also exits when its record is deleted.
  if (forwarder?.startToken && isProcessAlive(forwarder)) process.kill(forwarder.pid, 'SIGKILL');
  rmSync(getRecordPath(directory, component), { force: true });
  const deadline = Date.now() + 3000;
  if (forwarder)
    await waitUntil(() => !isProcessAlive(forwarder) || Date.now() > deadline, {
      signal: new AbortController().signal,
    });
}
