import { OperatorExitError } from '../../support/error-classes.ts';
import type { OutputWaitOptions, ProcessHandle } from './operator-process.ts';

export interface OperatorOptions {
  command: string[];
  startProcess(): Promise<ProcessHandle>;
  ready?: string | RegExp;
  timeout?: number;
  allowExit: boolean;
  keepOnReset: boolean;
}

/** A program that runs against a cluster. It and its children end at the next reset, or with this process. */
export class Operator implements AsyncDisposable {
  readonly #options: OperatorOptions;
  #process: ProcessHandle;
  /** Whether the caller expects the current process to exit. */
  #isExitExpected: boolean;
  #isStopped = false;

  /** @internal */
  constructor(process: ProcessHandle, options: OperatorOptions) {
    this.#process = process;
    this.#options = options;
    this.#isExitExpected = options.allowExit;
  }

  /** The program and its arguments. */
  get command(): string[] {
    return this.#options.command;
  }

  get pid(): number {
    return this.#process.pid;
  }

  /** Undefined while it runs. 128 plus the signal's number if a signal ended it. */
  get exitCode(): number | undefined {
    return this.#process.exitCode;
  }

  /** Returns the last four million characters of its stdout and stderr since it last started. */
  output(): string {
    return this.#process.getOutput();
  }

  /**
   * Waits until it prints this text or pattern. Each call with the same pattern needs a further match. Rejects, with the
   * output, if the program exits first.
   */
  waitForOutput(pattern: string | RegExp, options?: OutputWaitOptions): Promise<void> {
    return this.#process.waitForOutput(pattern, options);
  }

  /** Waits until it exits, and returns its exit code. Calling this declares the exit expected. */
  exited(): Promise<number> {
    this.#isExitExpected = true;
    return this.#process.waitForExit();
  }

  /** Sends it and its children SIGTERM, and SIGKILL after the grace period. Returns its exit code. */
  stop(): Promise<number> {
    this.#isStopped = true;
    // Stopping a program that has crashed does not undo the crash.
    this.#isExitExpected ||= this.exitCode === undefined;
    return this.#process.stop();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  /** Returns the command, its state and the end of its output. */
  toString(): string {
    return this.#process.toString();
  }

  /** @internal */
  get keepOnReset(): boolean {
    return this.#options.keepOnReset && !this.#isStopped;
  }

  /** @internal */
  async findFailure(): Promise<OperatorExitError | undefined> {
    const { exitCode, command } = this;
    if (exitCode === undefined || this.#isExitExpected) return undefined;
    // This reads the last of its output.
    await this.#process.stop();
    const advice = 'If it is meant to exit, pass allowExit: true to spawn.';
    return new OperatorExitError(`An operator exited unexpectedly. ${this}\n${advice}`, { command, exitCode });
  }

  /** @internal Waits for `ready`, and stops the process if that fails. */
  async waitUntilReady(): Promise<void> {
    const { ready, timeout } = this.#options;
    try {
      await this.#process.waitUntilReady?.();
      if (ready !== undefined) await this.#process.waitForOutput(ready, { timeout, from: 'start' });
    } catch (error) {
      await this.suspend();
      throw error;
    }
  }

  /** @internal Stops the process until `restart`. */
  async suspend(): Promise<void> {
    this.#isExitExpected = true;
    await this.#process.stop();
  }

  /** @internal */
  async restart(): Promise<void> {
    this.#process = await this.#options.startProcess();
    this.#isExitExpected = this.#options.allowExit;
    await this.waitUntilReady();
  }
}
