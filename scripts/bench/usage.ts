// What processes cost, read from /proc.
import { posix } from 'node:path';
import type { Cluster } from 'kubeling';
import { readProcFile } from '../../src/process/tags.ts';
import { findTaggedProcesses, PROCESS_TAG_VARIABLE } from '../../src/runtime/binary/processes.ts';

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
/** 0 for a process that has exited. */
const readStatusMb = (pid: number, field: string) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readProcFile(pid, 'status'))?.[1] ?? 0) / 1024;

export const getResidentMb = (pids: number[]): number => sum(pids.map((pid) => readStatusMb(pid, 'VmRSS')));

export const getPeakMb = (pid: number): number => readStatusMb(pid, 'VmHWM');

/** User and system time, with that of exited children. The kernel counts it in hundredths of a second. */
export const getCpuMs = (pids: number[]): number =>
  sum(
    pids.flatMap((pid) =>
      readProcFile(pid, 'stat')
        .replace(/^.*\) /, '')
        .split(' ')
        .slice(11, 15)
        .map(Number),
    ),
  ) * 10;

/** Every process of a cluster on the binary runtime: its components, their children and the log monitor. */
export async function listAllPids(cluster: Cluster): Promise<number[]> {
  const [{ pid = 0 }] = await cluster.components();
  const tag = new RegExp(`${PROCESS_TAG_VARIABLE}=([^\\0]+)`).exec(readProcFile(pid, 'environ'))?.[1];
  if (!tag) throw new Error(`Process ${pid} has no ${PROCESS_TAG_VARIABLE}. This benchmark needs the binary runtime.`);
  return findTaggedProcesses(`${posix.dirname(tag)}/`).map((each) => each.pid);
}
