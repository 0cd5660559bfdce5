// Components write directly to log files, and cannot limit their size. One monitor per running cluster checks the sizes.
// It is a shell, which takes 2 MiB where an idle Node.js takes 45, and it starts Node.js only to rotate a log.
import { copyFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createWriteError, resolveDistFile } from '../../support/files.ts';
import type { LaunchOptions } from './launch.ts';
import { getLogPath, MAX_LOG_BYTES } from './log-file.ts';

const PROGRAM = 'log-trimmer.mjs';

/** A check starts two processes, so it runs each second only while the largest log grows by this much between checks. */
const FAST_GROWTH_BYTES = 100_000;

/** `ls -S` lists the largest file first, and the fifth field is its size. The monitor's own directory is hidden. */
const SCRIPT = `
PATH=$PATH:/usr/bin:/bin node=$1 program=$2 directory=$3 seconds=1 size=0
while sleep $seconds && [ -d "$directory" ]; do
  set -- $(ls -lnS -- ${getLogPath('*')} ${getLogPath('.log-*')} 2>/dev/null)
  seconds=$((\${5:-0} - size > ${FAST_GROWTH_BYTES} ? 1 : 4)) size=\${5:-0}
  if [ $size -gt ${MAX_LOG_BYTES} ]; then
    "$node" "$program" "$directory"
    seconds=1 size=0
  fi
done`;

/** Copies the program to `monitorDirectory`, because the cluster may outlive this installation of kubeling. */
export function prepareLogMonitor(monitorDirectory: string): Omit<LaunchOptions, 'log'> {
  const [componentsDirectory, program] = [dirname(monitorDirectory), join(monitorDirectory, PROGRAM)];
  try {
    mkdirSync(monitorDirectory, { recursive: true, mode: 0o700 });
    copyFileSync(resolveDistFile(PROGRAM), program);
  } catch (cause) {
    throw createWriteError(program, cause);
  }
  return {
    file: '/bin/sh',
    args: ['-c', SCRIPT, 'kubeling-log-monitor', process.execPath, program, componentsDirectory],
    env: {},
    cwd: componentsDirectory,
  };
}
