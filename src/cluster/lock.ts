import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes, randomInt } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describeProcess, formatOwnIdentity, isProcessAlive, parseIdentity } from '../process/identity.ts';
import { traceStep } from '../support/debug.ts';
import { getErrorCode, KubelingError } from '../support/errors.ts';
import { createWriteError } from '../support/files.ts';
import { runWithTimeout, waitUntil } from '../support/wait.ts';
import { lockEvents } from './lock-events.ts';

const LOCK_TIMEOUT_MS = 10 * 60_000;
const NOTICE_DELAY_MS = 1000;

/** The tickets that the current async context holds, by cluster directory. */
const heldTickets = new AsyncLocalStorage<Map<string, string>>();
const liveTickets = new Set<string>();

/**
 * Runs `work` with exclusive access to a cluster, across processes. The lock is reentrant: `nested` is then true.
 *
 * Each contender writes a ticket file that identifies its process, and proceeds if no other live process has one. Unlike
 * with a lock that expires, a killed holder causes no delay and a suspended holder never loses the lock.
 */
export async function withClusterLock<T>(
  clusterDirectory: string,
  work: (nested: boolean) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  if (liveTickets.has(heldTickets.getStore()?.get(clusterDirectory) ?? '')) return work(true);
  const name = basename(clusterDirectory);
  const directory = join(dirname(dirname(clusterDirectory)), 'locks');
  const ticket = `${name}_${formatOwnIdentity()}_${randomBytes(4).toString('hex')}`;
  let holderPid: number | undefined;
  let reportedHolder = process.pid;
  const noticeTime = performance.now() + NOTICE_DELAY_MS;
  const reportHolder = (pid: number) => {
    if (pid === reportedHolder || pid === process.pid || performance.now() < noticeTime) return;
    reportedHolder = pid;
    const notice = `Waiting for the lock of the cluster ${name}, held by ${describeProcess(pid)}.`;
    if (!lockEvents.emit('wait', notice)) console.error(notice);
  };
  const tryAcquire = () => {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    writeFileSync(join(directory, ticket), '');
    holderPid = findLiveHolder(directory, name, ticket);
    if (!holderPid) return true;
    rmSync(join(directory, ticket));
    reportHolder(holderPid);
    return false;
  };
  const createError = () =>
    new KubelingError(
      `Process ${holderPid} still holds the lock of the cluster ${name}. Wait for that process, or terminate it.`,
    );
  await runWithTimeout({ timeoutMs: LOCK_TIMEOUT_MS, createError, signal }, (signal) =>
    traceStep(`lock of cluster ${name}`, () => waitUntil(tryAcquire, { signal, intervalMs: randomInt(10, 30) })),
  ).catch((error) => {
    throw getErrorCode(error) && error !== signal?.reason ? createWriteError(directory, error) : error;
  });
  liveTickets.add(ticket);
  try {
    return await heldTickets.run(new Map(heldTickets.getStore()).set(clusterDirectory, ticket), work, false);
  } finally {
    liveTickets.delete(ticket);
    // While enabled it slows every promise of the user's program.
    if (liveTickets.size === 0) heldTickets.disable();
    rmSync(join(directory, ticket), { force: true });
  }
}

/** Returns the pid in the oldest other ticket, which is the holder's. Also removes all tickets of dead processes. */
function findLiveHolder(directory: string, cluster: string, ownTicket: string): number | undefined {
  let oldest: { pid: number; mtimeMs: number } | undefined;
  for (const ticket of readdirSync(directory)) {
    const [name = ''] = ticket.split('_');
    const owner = ticket !== ownTicket && parseIdentity(ticket.slice(name.length + 1));
    if (!owner) continue;
    if (!isProcessAlive(owner)) rmSync(join(directory, ticket), { force: true });
    else if (name === cluster) {
      const { mtimeMs = Infinity } = statSync(join(directory, ticket), { throwIfNoEntry: false }) ?? {};
      if (!oldest || mtimeMs < oldest.mtimeMs) oldest = { pid: owner.pid, mtimeMs };
    }
  }
  return oldest?.pid;
}
