// A tag is an environment variable that descendants inherit. It finds those that left their process group.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { getErrorCode } from '../support/errors.ts';
import { getProcessIdentity, type ProcessIdentity } from './identity.ts';

/** The tag of a program from `cluster.spawn`. */
export const OPERATOR_TAG_VARIABLE = 'KUBELING_OPERATOR';

/** Returns '' if the process has exited, or belongs to another user. */
export function readProcFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EPERM', 'EACCES'].includes(getErrorCode(error) ?? '')) return '';
    throw error;
  }
}

/** Returns the processes whose `variable` is `tag`, or begins with `tag` if that ends in a slash. Linux only. */
export function findProcessesByTag(variable: string, tag: string): ProcessIdentity[] {
  if (!existsSync('/proc/self')) return [];
  const assignment = `\0${variable}=${tag}${tag.endsWith('/') ? '' : '\0'}`;
  return readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry) && Number(entry) !== process.pid)
    .filter((pid) => `\0${readProcFile(pid, 'environ')}`.includes(assignment))
    .flatMap((pid) => getProcessIdentity(Number(pid)) ?? []);
}
