import { getErrorMessage } from '../support/errors.ts';
import type { ControlPlane } from './control-plane.ts';
import { detectComponentCrash } from './crashes.ts';
import { readJournal } from './journal.ts';
import { detectStaleClient } from './stale-clients.ts';

/** Describes what makes the result of a command that started at `startTime` unreliable. A failed check counts too. */
export async function describeLeaseFailure(controlPlane: ControlPlane, startTime: number): Promise<string | undefined> {
  try {
    const failure = (await detectComponentCrash(controlPlane)) ?? (await detectStaleClient(controlPlane));
    if (failure) return failure.message;
  } catch (error) {
    return getErrorMessage(error);
  }
  const repaired = readJournal(controlPlane.directory, startTime).find(({ type }) => type === 'component-exit');
  return repaired && `${repaired.subject} exited unexpectedly while the command ran, and a reset started it again.`;
}
