import { appendJournalEntry } from '../cluster/journal.ts';
import { ComponentExitError } from '../support/error-classes.ts';
import type { Session } from './session.ts';

/** Runs `restore` while the operators that outlast resets are stopped, so that no write of theirs can follow it. */
export async function restoreWithOperatorsStopped(session: Session, restore: () => Promise<void>): Promise<void> {
  const operators = session.listOperators().filter(({ keepOnReset }) => keepOnReset);
  await Promise.all(operators.map((operator) => operator.suspend()));
  try {
    await restore();
    session.removedObjects.clear();
    session.startTime = Date.now();
  } finally {
    if (operators.length) await (await import('./operators/restart.ts')).restartOperators(session, operators);
  }
}

/** A restore repairs the cluster, and would hide an exit. So the exit is reported afterwards. */
export async function restoreAndReportFailure(session: Session, restore: () => Promise<void>): Promise<void> {
  // Reset is also how a long-lived cluster is repaired, after a reboot for example.
  const isTestCluster = session.options.ownsCluster || session.controlPlane.ephemeral;
  const failure = (await session.findFailure({ components: isTestCluster })) ?? (await session.findStaleClient());
  if (failure instanceof ComponentExitError)
    appendJournalEntry(session.controlPlane.directory, { type: 'component-exit', subject: failure.component });
  await restoreWithOperatorsStopped(session, restore);
  if (failure) throw failure;
}
