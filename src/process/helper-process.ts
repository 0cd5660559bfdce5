// The only way to start a process that may outlive this one: a component, a pool daemon or a cleanup helper.

import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { basename, parse } from 'node:path';
import { logDebug, startTrace } from '../support/debug.ts';
import { getCacheDirectory, getHomeDirectory } from '../support/directories.ts';
import { createWriteError, resolveDistFile } from '../support/files.ts';
import { OPERATOR_TAG_VARIABLE } from './tags.ts';

export interface DaemonOptions {
  /** Identifies the process in the debug log, which never shows `args` or `env`. Default: the executable's name. */
  name?: string;
  /** Default: this Node.js. */
  executable?: string;
  args: string[];
  /** The exact environment. Default: this process's, without NODE_OPTIONS and with absolute kubeling directories. */
  env?: NodeJS.ProcessEnv;
  /** Default: the root directory, because the process may outlive the working directory. */
  cwd?: string;
  /** The file to which stderr is appended, and stdout unless it is a pipe. Default: the output is discarded. */
  logFile?: string;
  /** Connects stdin and stdout to pipes. The end of stdin tells the child that this process has exited. */
  pipes?: boolean;
  /** Opens an IPC channel, which keeps this process alive until `disconnect()`. */
  ipc?: boolean;
}

export type HelperProcess = ChildProcess & { stdin: Socket; stdout: Socket };

/**
 * Starts a process in its own session. It keeps neither this process alive nor its output open. If it cannot start,
 * `pid` is undefined and the `error` event follows.
 */
export function startDaemon(options: DaemonOptions & { pipes: true }): HelperProcess;
export function startDaemon(options: DaemonOptions): ChildProcess;
export function startDaemon(options: DaemonOptions): ChildProcess {
  const { executable = process.execPath, name = basename(executable), args, logFile, pipes, ipc } = options;
  const output = logFile ? openLogFile(logFile) : 'ignore';
  try {
    const finishTrace = startTrace(`process ${name}`);
    const child = spawn(executable, args, {
      cwd: options.cwd ?? parse(process.execPath).root,
      env: options.env ?? getHelperEnvironment(),
      stdio: [pipes ? 'pipe' : 'ignore', pipes ? 'pipe' : output, output, ...(ipc ? ['ipc' as const] : [])],
      detached: true,
      windowsHide: true,
    });
    if (child.pid) logDebug(`process ${name}: pid ${child.pid}`);
    child.on('error', (error) => finishTrace(`failed: ${error.message}`));
    child.on('exit', (exitCode, signal) =>
      finishTrace(signal ? `killed by ${signal}` : `exited with code ${exitCode}`),
    );
    for (const handle of [child, child.stdin as Socket | null, child.stdout as Socket | null]) handle?.unref();
    return child;
  } finally {
    if (output !== 'ignore') closeSync(output);
  }
}

/** Starts a program of dist/ with pipes for stdin and stdout. */
export const startHelperProcess = (program: string, args: string[] = [], logFile?: string): HelperProcess =>
  startDaemon({ name: program, args: [resolveDistFile(program), ...args], logFile, pipes: true });

const getHelperEnvironment = (): NodeJS.ProcessEnv => ({
  ...process.env,
  KUBELING_HOME: getHomeDirectory(),
  KUBELING_CACHE: getCacheDirectory(),
  NODE_OPTIONS: '',
  // A helper cleans up after its parent, so it must not be killed with it.
  [OPERATOR_TAG_VARIABLE]: undefined,
});

function openLogFile(path: string): number {
  try {
    return openSync(path, 'a', 0o600);
  } catch (cause) {
    throw createWriteError(path, cause);
  }
}
