import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { startDaemon } from '../../process/helper-process.ts';
import { isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { waitUntil } from '../../support/wait.ts';
import { sendSignal } from './processes.ts';

const SUSPEND_TIMEOUT_MS = 500;
/** Reads pids until stdin closes, which happens even if the parent gets SIGKILL, and then resumes them. */
const RESUME_SCRIPT = 'while read -r pid; do set -- "$@" "$pid"; done; kill -CONT "$@"';

function readThreadStates(pid: number): string[] {
  if (!existsSync('/proc/self')) return [execFileSync('ps', ['-o', 'state=', '-p', String(pid)], { encoding: 'utf8' })];
  return readdirSync(`/proc/${pid}/task`).map((threadId) => {
    const stat = readFileSync(`/proc/${pid}/task/${threadId}/stat`, 'latin1');
    return stat.slice(stat.lastIndexOf(')') + 2);
  });
}

function isSuspendedOrExited(target: ProcessIdentity): boolean {
  try {
    return readThreadStates(target.pid).every((state) => /^[TtZX]/.test(state));
  } catch {
    // The process or one of its threads exited during the read.
    return !isProcessAlive(target);
  }
}

/**
 * Calls `action` while all processes of `listProcesses` are suspended, then resumes those that were running. Rejects
 * without calling it if they do not stop within SUSPEND_TIMEOUT_MS. They are also resumed if this process is killed.
 */
export async function runWhileSuspended(
  listProcesses: () => ProcessIdentity[],
  action: () => Promise<void>,
): Promise<void> {
  const signalled = new Map<number, ProcessIdentity>();
  // Its environment has no process tag, so `listProcesses` never returns it.
  const resumer = startDaemon({ executable: '/bin/sh', args: ['-c', RESUME_SCRIPT], env: {}, pipes: true });
  await once(resumer, 'spawn');
  resumer.stdin.on('error', logIgnoredError('Registering a suspended process'));
  // SIGSTOP is asynchronous: until it takes effect, a process can still write or fork.
  const suspendRunning = () => {
    const running = listProcesses().filter((target) => !isSuspendedOrExited(target));
    for (const target of running) {
      signalled.set(target.pid, target);
      resumer.stdin.write(`${target.pid}\n`);
      sendSignal(target, 'SIGSTOP');
    }
    return running.length === 0;
  };
  try {
    await waitUntil(suspendRunning, { signal: AbortSignal.timeout(SUSPEND_TIMEOUT_MS), intervalMs: 1 });
    await action();
  } finally {
    for (const target of signalled.values()) sendSignal(target, 'SIGCONT');
    resumer.kill('SIGKILL');
  }
}
