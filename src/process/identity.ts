import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorCode } from '../support/errors.ts';

/** A pid, and a token that distinguishes its process from a later process with the same pid. */
export interface ProcessIdentity {
  pid: number;
  /** The boot ID and the start time. Empty where the system has no /proc. */
  startToken: string;
}

let bootId: string | undefined;

/** For a pid without a start token. Also true for a process of another user. */
export function isPidInUse(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return getErrorCode(error) !== 'ESRCH';
  }
}

export const getOwnIdentity = (): ProcessIdentity => getProcessIdentity(process.pid) as ProcessIdentity;

/** Returns undefined for a process that has exited. */
export function getProcessIdentity(pid: number): ProcessIdentity | undefined {
  try {
    if (process.platform !== 'linux') {
      process.kill(pid, 0);
      return { pid, startToken: '' };
    }
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, threads, startTime] = [fields[0], fields[17], fields[19]];
    // A zombie leader's other threads may still hold its ports and file locks.
    if ((state === 'Z' || state === 'X') && Number(threads) <= 1) return undefined;
    bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
    return { pid, startToken: `${bootId}.${startTime}` };
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EPERM', 'EACCES'].includes(getErrorCode(error) ?? '')) return undefined;
    throw error;
  }
}

/** Returns a text such as `process 12 (node kubeling.js stop cluster), which is suspended`. Flags are omitted: they may hold secrets. */
export function describeProcess(pid: number): string {
  try {
    const words = readFileSync(`/proc/${pid}/cmdline`, 'utf8')
      .split('\0', 4)
      .map((word, index) => (index < 2 && !word.startsWith('-') ? basename(word) : word));
    const end = words.findIndex((word) => !/^\w[\w.-]*$/.test(word));
    const command = words.slice(0, end < 0 ? undefined : end).join(' ');
    const isSuspended = /^State:\s+T/im.test(readFileSync(`/proc/${pid}/status`, 'latin1'));
    return `process ${pid}${command && ` (${command})`}${isSuspended ? ', which is suspended' : ''}`;
  } catch (error) {
    // It has exited, or the system has no /proc.
    logIgnoredError(`describing process ${pid}`)(error);
    return `process ${pid}`;
  }
}

export const isProcessAlive = ({ pid, startToken }: ProcessIdentity): boolean =>
  getProcessIdentity(pid)?.startToken === startToken;

/** Formats this process's identity for a file name, as `PID_TOKEN`. */
export const formatOwnIdentity = (): string => `${process.pid}_${getOwnIdentity().startToken}`;

/** Parses a text that begins with the result of `formatOwnIdentity`. */
export function parseIdentity(text: string): ProcessIdentity | undefined {
  const [, pid, startToken = ''] = /^(\d+)_([^_]*)/.exec(text) ?? [];
  return pid ? { pid: Number(pid), startToken } : undefined;
}
