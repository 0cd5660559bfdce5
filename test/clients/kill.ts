import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { createScratchDirectory } from '../support/kubeling.ts';
import { CLEANUP_TIMEOUT, findTraces } from '../support/owners.ts';

/** Returns the processes that inherited `variable`: the runner, its tests, the server, its helpers and the operator. */
const findProcessesWithVariable = (variable: string) =>
  readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'latin1').includes(variable);
    } catch {
      return false;
    }
  });

/** Sends SIGKILL to only the runner, once its test has created READY_FILE, and expects that nothing is left. */
export async function expectNoTracesAfterKill([program, ...args]: string[], options: { cwd: string; env: object }) {
  const directory = createScratchDirectory();
  const readyFile = join(directory, 'ready');
  const env = { ...options.env, READY_FILE: readyFile, GOTMPDIR: directory };
  const runner = execa(program, args, { ...options, env, stdio: 'ignore', reject: false });
  onTestFinished(() => void runner.kill('SIGKILL'));
  await expect.poll(() => existsSync(readyFile), { timeout: 120_000 }).toBe(true);
  expect(findTraces()).not.toEqual([]);
  runner.kill('SIGKILL');
  await expect.poll(() => [...findTraces(), ...findProcessesWithVariable(readyFile)], CLEANUP_TIMEOUT).toEqual([]);
}
