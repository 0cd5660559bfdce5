import { setTimeout as sleep } from 'node:timers/promises';
import { logDebug } from '../support/debug.ts';
import { MIB } from '../support/units.ts';
import { formatInputError, handleLine } from './json-rpc.ts';
import { LeaseService } from './lease-service.ts';
import { readLines } from './lines.ts';

const MAX_LINE_LENGTH = 64 * MIB;
const RUNNER_POLL_INTERVAL_MS = 200;
/** How long the requests that precede the end of the input may still take. */
const DRAIN_TIMEOUT_MS = 500;

const writeLine = (line: string | undefined) => void (line && process.stdout.write(`${line}\n`));

/**
 * Serves requests concurrently, and exits when stdin ends or the runner exits. The exit itself is the cleanup, as after
 * SIGKILL: the pool daemons delete the clusters that are still leased, and the reaper kills the operators.
 */
export async function serveStdio(): Promise<never> {
  const service = new LeaseService();
  const pending = new Set<Promise<unknown>>();
  // Ctrl-C reaches the whole process group, and the runner still releases its leases afterwards.
  if (!process.stdin.isTTY) process.on('SIGINT', () => logDebug('Ignoring SIGINT until the input ends'));
  setInterval(() => service.hasRunnerExited && process.exit(), RUNNER_POLL_INTERVAL_MS);
  try {
    for await (const line of readLines(process.stdin.setEncoding('utf8'), MAX_LINE_LENGTH)) {
      const response = handleLine(line, (method, params) => service.dispatch(method, params)).then(writeLine);
      pending.add(response);
      void response.finally(() => pending.delete(response));
    }
  } catch (error) {
    writeLine(formatInputError(error));
    process.exitCode = 2;
  }
  await Promise.race([Promise.all(pending), sleep(DRAIN_TIMEOUT_MS)]);
  process.exit();
}
