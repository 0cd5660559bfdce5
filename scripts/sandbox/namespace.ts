// A private network, mount and pid namespace, which isolates an engine or a kubelet from the machine.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { execa, type Options, type Result } from 'execa';
import { ensurePackages } from './debian.ts';

type RunCommand = (command: string, args?: string[], options?: Options) => Promise<Result>;

interface DaemonOptions {
  ready?: () => unknown;
  env?: NodeJS.ProcessEnv;
  timeoutMs?: number;
}

export interface Sandbox {
  /** A scratch directory, with the same path inside and outside. */
  directory: string;
  /** The name of a top-level cgroup that is removed from every hierarchy afterwards. It does not exist yet. */
  cgroup: string;
  /** Runs a command inside, as execa does. */
  run: RunCommand;
  /** Starts a daemon inside, and waits until `ready` neither throws nor returns false. Its log is NAME.log. */
  daemon(name: string, command: string, args: string[], options?: DaemonOptions): Promise<void>;
}

/** Opens a sandbox for `work`. Its processes, cgroups and files are removed when `work` settles or this process exits. */
export async function withSandbox<T>(work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  await ensurePackages(['iproute2', 'tini']);
  const supervisor = spawn(process.execPath, [fileURLToPath(new URL('supervisor.ts', import.meta.url))], {
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const gone = once(supervisor, 'exit');
  try {
    for await (const line of createInterface({ input: supervisor.stdout }))
      return await work(createSandbox(JSON.parse(line)));
    throw new Error('The private namespace could not be set up.');
  } finally {
    supervisor.stdin.destroy();
    await gone;
  }
}

function createSandbox({ pid, directory, cgroup }: Pick<Sandbox, 'directory' | 'cgroup'> & { pid: number }): Sandbox {
  const enter = (command: string, args: string[], cwd: string | URL = process.cwd()) => [
    ...['--net', '--mount', `--pid=/proc/${pid}/ns/pid_for_children`, `--target=${pid}`],
    // nsenter's own --wd would keep a directory of the outer mount namespace.
    ...['--', 'env', `--chdir=${cwd}`, command, ...args],
  ];
  return {
    directory,
    cgroup,

    run: (command, args = [], options = {}) => execa('nsenter', enter(command, args, options.cwd), options),

    async daemon(name, command, args, { ready = () => true, env, timeoutMs = 120_000 } = {}) {
      const logPath = join(directory, `${name}.log`);
      const log = openSync(logPath, 'a');
      // Detached, so that it still serves a command which cleans up after Ctrl-C.
      const child = spawn('nsenter', enter(command, args), {
        detached: true,
        stdio: ['ignore', log, log],
        env: { ...process.env, ...env },
      });
      closeSync(log);
      const deadline = Date.now() + timeoutMs;
      const isReady = async () => (await ready()) !== false;
      while (!(await isReady().catch(() => false))) {
        if (child.exitCode !== null || child.signalCode || Date.now() > deadline) {
          throw new Error(`${name} did not become ready. Its log ends:\n${readFileSync(logPath, 'utf8').slice(-3000)}`);
        }
        await sleep(100);
      }
    },
  };
}

/** Runs a command line on this terminal with `run` (execa, or a sandbox's), and returns its exit code as a shell would. */
export async function runForExitCode(
  run: RunCommand,
  [command, ...args]: string[],
  env: Options['env'],
): Promise<number> {
  // Ctrl-C reaches the command too, which must be able to clean up while its engine still runs.
  const wait = () => {};
  process.on('SIGINT', wait);
  const result = await run(command, args, { env, stdio: 'inherit', reject: false });
  process.off('SIGINT', wait);
  if (result.signal) return 128 + constants.signals[result.signal];
  if (result.exitCode === undefined) throw result;
  return result.exitCode;
}
