// Rotates each oversized log of a cluster, and exits. log-monitor.ts starts it.

import { readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { logIgnoredError } from '../../support/debug.ts';
import { getLogPath, trimLog } from './log-file.ts';
import { findTaggedProcesses, PROCESS_TAG_VARIABLE, readRunningProcess } from './processes.ts';

const [componentsDirectory = ''] = process.argv.slice(2);
const clusterId = posix.dirname(process.env[PROCESS_TAG_VARIABLE] ?? '');

async function trimComponentLog(component: string): Promise<void> {
  const directory = join(componentsDirectory, component);
  const listWriters = () =>
    [readRunningProcess(directory) ?? [], findTaggedProcesses(`${clusterId}/${component}`)].flat();
  // After a failure, such as a full disk, the log is unchanged and the monitor's next check retries.
  await trimLog(getLogPath(directory), () => listWriters().filter(({ pid }) => pid !== process.pid)).catch(
    logIgnoredError(`Rotating the log in ${directory}`),
  );
}

for (const component of readdirSync(componentsDirectory)) await trimComponentLog(component);
