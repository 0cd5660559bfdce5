import { spawnSync } from 'node:child_process';
import { getErrorCode } from '../support/errors.ts';
import { findProcessesByTag, OPERATOR_TAG_VARIABLE, readProcFile } from './tags.ts';

/** Sends `signal` to the process group of a detached process. On Windows it kills the process tree. */
export function killProcessGroup(pid: number, signal: NodeJS.Signals): void {
  if (process.platform === 'win32') {
    spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
    return;
  }
  try {
    process.kill(-pid, signal);
  } catch (error) {
    // macOS returns EPERM for a group that contains only zombies.
    if (getErrorCode(error) !== 'ESRCH' && getErrorCode(error) !== 'EPERM') throw error;
  }
}

/** A process group, and the value of OPERATOR_TAG_VARIABLE in its environment. */
export interface ProcessTree {
  pid: number;
  tag: string;
}

/** Sends `signal` once to each group with a process of the tree, including groups that `setsid` created. */
export function killProcessTree({ pid, tag }: ProcessTree, signal: NodeJS.Signals): void {
  const groups = findProcessesByTag(OPERATOR_TAG_VARIABLE, tag).map((each) =>
    Number(/^NSpgid:\s+(\d+)/m.exec(readProcFile(each.pid, 'status'))?.[1]),
  );
  for (const group of new Set([pid, ...groups])) if (group > 1) killProcessGroup(group, signal);
}
