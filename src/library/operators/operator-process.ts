import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { stripVTControlCharacters } from 'node:util';
import { spawn } from 'cross-spawn';
import { join as shellJoin } from 'shlex';
import { CommandError, toShellExitCode } from '../../process/command.ts';
import { spawnWithReaper } from '../../process/reaper.ts';
import { startTrace } from '../../support/debug.ts';
import { OperatorExitError, WaitTimeoutError } from '../../support/error-classes.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';

const MAX_OUTPUT_CHARACTERS = 4_000_000;
const SHOWN_LINES = 40;
const DEFAULT_WAIT_MS = 30_000;
/** A process that left the group can hold the pipes open indefinitely. */
const DRAIN_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface ProcessOptions {
  command: string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  graceMs: number;
  /** What is run in place of `command`, which it must exec. */
  launchCommand?: string[];
  onOutput?(text: string, stream: 'stdout' | 'stderr'): void;
}

export interface OutputWaitOptions {
  /** Milliseconds. Default: 30 s. */
  timeout?: number;
  /** `now` ignores earlier output, and `start` also accepts what an earlier wait matched. */
  from?: 'now' | 'start';
}

/** What an `Operator` needs of its program. */
export interface ProcessHandle
  extends Pick<OperatorProcess, 'pid' | 'exitCode' | 'getOutput' | 'waitForOutput' | 'waitForExit' | 'stop'> {
  waitUntilReady?(): Promise<void>;
  toString(): string;
}

/** One run of an operator: a process group, and its output. */
export class OperatorProcess {
  /** Resolves to the exit code. Unlike `waitForExit`, it does not keep this process alive. */
  readonly closed: Promise<number>;
  readonly #command: string[];
  readonly #child: ChildProcess;
  readonly #killTree: (signal: NodeJS.Signals) => void;
  readonly #graceMs: number;
  /** By pattern, the offset in the whole output after its last match. */
  readonly #matchOffsets = new Map<string, number>();
  #output = '';
  #discardedLength = 0;
  #isClosed = false;
  #killReason: string | undefined;

  static async start(options: ProcessOptions): Promise<OperatorProcess> {
    const operator = new OperatorProcess(options);
    if (operator.#child.pid) return operator;
    const [cause] = await once(operator.#child, 'error');
    throw new CommandError(options.command[0] as string, cause);
  }

  private constructor({ command, launchCommand = command, env, cwd, graceMs, onOutput }: ProcessOptions) {
    const [program = '', ...args] = launchCommand;
    const { child, killTree, unregister } = spawnWithReaper((tagEnvironment) =>
      spawn(program, args, {
        cwd,
        env: { ...env, ...tagEnvironment },
        stdio: ['ignore', 'pipe', 'pipe'],
        detached: true,
        windowsHide: true,
      }),
    );
    this.#command = command;
    const finishTrace = startTrace(`Running ${command[0]}`);
    this.#child = child;
    this.#killTree = killTree;
    this.#graceMs = graceMs;
    for (const name of ['stdout', 'stderr'] as const) {
      const stream = child[name] as Socket;
      stream.setEncoding('utf8').on('data', (text: string) => {
        this.#appendOutput(text);
        onOutput?.(text, name);
      });
      if (child.pid) stream.unref();
    }
    child.unref();
    this.closed = new Promise((resolve) => {
      child.on('close', (code, signal) => {
        // Children that send their output elsewhere may be left, and after them the group's number can be reused.
        if (process.platform !== 'win32') killTree('SIGKILL');
        unregister();
        this.#isClosed = true;
        finishTrace(`exited with ${signal ?? code}`);
        resolve(toShellExitCode(code, signal));
      });
    });
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  /** Undefined while it runs. 128 plus the signal's number if a signal ended it. */
  get exitCode(): number | undefined {
    const { exitCode, signalCode } = this.#child;
    return exitCode === null && signalCode === null ? undefined : toShellExitCode(exitCode, signalCode);
  }

  getOutput(): string {
    return this.#output.slice(-MAX_OUTPUT_CHARACTERS);
  }

  async waitForOutput(
    pattern: string | RegExp,
    { timeout = DEFAULT_WAIT_MS, from }: OutputWaitOptions = {},
  ): Promise<void> {
    const title = pattern instanceof RegExp ? String(pattern) : `"${pattern}"`;
    const expression =
      pattern instanceof RegExp
        ? new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, '')}g`)
        : new RegExp(RegExp.escape(pattern), 'g');
    const startOffset = from === 'now' ? this.#discardedLength + this.#output.length : 0;
    const formatFailure = (reason: string) => {
      const note =
        from !== 'start' && this.#matchOffsets.has(title) ? ' Earlier waits consumed the earlier matches.' : '';
      return `Gave up waiting for ${title}: ${reason}.${note}\n${this}`;
    };
    const hasMatched = () => {
      const consumedOffset = from === 'start' ? 0 : (this.#matchOffsets.get(title) ?? 0);
      expression.lastIndex = Math.max(0, Math.max(startOffset, consumedOffset) - this.#discardedLength);
      if (expression.test(this.#output)) {
        if (from !== 'start') this.#matchOffsets.set(title, this.#discardedLength + expression.lastIndex);
        return true;
      }
      const { exitCode } = this;
      if (!this.#isClosed || exitCode === undefined) return false;
      throw new OperatorExitError(formatFailure('the program ended'), { command: this.#command, exitCode });
    };
    const createError = () => new WaitTimeoutError(formatFailure(`${timeout} ms passed`), timeout);
    await runWithTimeout({ timeoutMs: timeout, createError }, (signal) => waitUntil(hasMatched, { signal }));
  }

  async waitForExit(): Promise<number> {
    await this.#waitForClose(MAX_TIMER_MS);
    return this.closed;
  }

  async stop(): Promise<number> {
    if (!this.#isClosed) this.#killTree('SIGTERM');
    if (!(await this.#waitForClose(this.#graceMs))) this.#killTree('SIGKILL');
    if (!(await this.#waitForClose(DRAIN_MS))) for (const stream of this.#child.stdio) stream?.destroy();
    return this.waitForExit();
  }

  /** Stops it, for a `reason` that `toString` reports. */
  kill(reason: string): Promise<number> {
    this.#killReason = reason;
    return this.stop();
  }

  get killReason(): string | undefined {
    return this.#killReason;
  }

  toString(): string {
    const state = this.exitCode === undefined ? 'is running' : `exited with code ${this.exitCode}`;
    const tail = stripVTControlCharacters(this.getOutput()).trimEnd().split('\n').slice(-SHOWN_LINES).join('\n');
    // The bar keeps test runners from reading its stack traces as part of the error's own.
    const printed = tail ? `:\n${tail.replace(/^/gm, '  | ')}` : ' nothing.';
    return `\`${shellJoin(this.#command)}\` ${state}, and printed${printed}${this.#killReason ? `\nIt was stopped. ${this.#killReason}` : ''}`;
  }

  #appendOutput(text: string): void {
    this.#output += text;
    if (this.#output.length <= 2 * MAX_OUTPUT_CHARACTERS) return;
    this.#discardedLength += this.#output.length - MAX_OUTPUT_CHARACTERS;
    this.#output = this.getOutput();
  }

  /** The timer keeps this process alive during the wait, which the unreferenced child does not. */
  async #waitForClose(ms: number): Promise<boolean> {
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.closed, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
    clearTimeout(timer);
    return this.#isClosed;
  }
}
