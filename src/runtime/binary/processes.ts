import { join } from 'node:path';
import { isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { readIdentityFile } from '../../process/identity-file.ts';
import { findProcessesByTag } from '../../process/tags.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorCode, KubelingError } from '../../support/errors.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';

/**
 * Set on every launched process, and inherited by its children. It identifies processes whose pid was never recorded,
 * because the launcher was killed first or because they are a component's own children.
 */
export const PROCESS_TAG_VARIABLE = 'KUBELING_PROCESS';

const KILL_TIMEOUT_MS = 10_000;

export const getIdentityPath = (componentDirectory: string): string => join(componentDirectory, 'process.json');

/** Returns the recorded process of a component if it is alive. */
export function readRunningProcess(componentDirectory: string): ProcessIdentity | undefined {
  const identity = readIdentityFile(getIdentityPath(componentDirectory));
  return identity && isProcessAlive(identity) ? identity : undefined;
}

/** Returns the processes whose tag equals `tag`, or begins with it if it ends in a slash. */
export const findTaggedProcesses = (tag: string): ProcessIdentity[] => findProcessesByTag(PROCESS_TAG_VARIABLE, tag);

export function sendSignal(target: ProcessIdentity, signal: NodeJS.Signals): void {
  try {
    if (isProcessAlive(target)) process.kill(target.pid, signal);
  } catch (error) {
    if (getErrorCode(error) !== 'ESRCH') throw error;
  }
}

function waitForExit(targets: ProcessIdentity[], ms: number): Promise<unknown> {
  const listLivePids = () => targets.filter(isProcessAlive).map(({ pid }) => pid);
  const createError = () =>
    new KubelingError(
      `Process ${listLivePids().join(', ')} does not end, even when killed. Check the disk that it uses, and try again.`,
    );
  return runWithTimeout({ timeoutMs: ms, createError }, (signal) =>
    waitUntil(() => listLivePids().length === 0, { signal, intervalMs: 2 }),
  );
}

/** Terminates these processes and all that have the tag, with SIGTERM first if there is a grace period. */
export async function terminateProcesses(known: ProcessIdentity[], tag: string, graceMs: number): Promise<void> {
  if (graceMs > 0) {
    for (const target of known) sendSignal(target, 'SIGTERM');
    await waitForExit(known, graceMs).catch(logIgnoredError('Waiting for a graceful exit'));
  }
  for (const target of known) sendSignal(target, 'SIGKILL');
  for (
    let remaining = [...known, ...findTaggedProcesses(tag)];
    remaining.length;
    remaining = findTaggedProcesses(tag)
  ) {
    for (const target of remaining) sendSignal(target, 'SIGKILL');
    await waitForExit(remaining, KILL_TIMEOUT_MS);
  }
}
