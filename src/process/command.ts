import { constants } from 'node:os';
import { getErrorCode, getErrorMessage, KubelingError } from '../support/errors.ts';

/** A command that could not be started. `exitCode` follows the shell convention. */
export class CommandError extends KubelingError {
  override name = 'CommandError';
  readonly exitCode: number;

  constructor(program: string, cause: unknown) {
    const missing = getErrorCode(cause) === 'ENOENT';
    const shellHint = /\s/.test(program) ? ' No shell is used: give each argument on its own, or use sh -c.' : '';
    super(
      missing
        ? `Cannot run ${program}: there is no such program. Check its spelling and PATH.${shellHint}`
        : `Cannot run ${program}: ${getErrorMessage(cause)}. Check that it is a program and is executable.`,
      { cause },
    );
    this.exitCode = missing ? 127 : 126;
  }
}

/** The exit code as a shell reports it: 128 plus the signal's number for a process that a signal ended. */
export const toShellExitCode = (code: number | null, signal: NodeJS.Signals | null): number =>
  code ?? 128 + constants.signals[signal as NodeJS.Signals];
