import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { spawn } from 'cross-spawn';
import { CommandError, toShellExitCode } from '../process/command.ts';
import { startTrace } from '../support/debug.ts';
import { buildCommandEnvironment, type TargetCluster } from './command-environment.ts';
import { forwardSignals } from './forward-signals.ts';

/**
 * Runs the user's command on this terminal, against `cluster`, with `env` as overrides (undefined unsets a variable),
 * and returns the exit code that a shell would. A command that cannot start is reported here, and returns 126 or 127.
 */
export async function runForegroundCommand(
  command: string[],
  cluster: TargetCluster,
  env?: NodeJS.ProcessEnv,
): Promise<number> {
  const [program = '', ...args] = command;
  let child: ChildProcess | undefined;
  const stopForwarding = forwardSignals((signal) => child?.kill(signal));
  const finishTrace = startTrace(`Running ${program}`);
  try {
    child = spawn(program, args, { stdio: 'inherit', env: buildCommandEnvironment(cluster, env) });
    const [code, signal] = await once(child, 'exit');
    finishTrace(`exited with ${signal ?? code}`);
    return toShellExitCode(code, signal);
  } catch (cause) {
    const { message, exitCode } = new CommandError(program, cause);
    console.error(message);
    return exitCode;
  } finally {
    stopForwarding();
  }
}
