import { inspect } from 'node:util';
import { getErrorCode, KubelingError, sanitizeMessage, UsageError } from '../support/errors.ts';
import { wasInterrupted } from './interrupt.ts';
import { createParser } from './parser.ts';

// A reader such as `head` may close the pipe early. An exit code that is an answer must survive that.
process.stdout.on('error', (error) => process.exit(getErrorCode(error) === 'EPIPE' ? process.exitCode : 1));
// There is nowhere to report a failure to write to stderr.
process.stderr.on('error', () => undefined);

try {
  await createParser(process.argv.slice(2)).parseAsync();
} catch (error) {
  // Any other error is a bug in kubeling, so its stack is shown.
  console.error(
    sanitizeMessage(error instanceof KubelingError || getErrorCode(error) ? (error as Error).message : inspect(error)),
  );
  process.exitCode = wasInterrupted() ? 130 : error instanceof UsageError ? 2 : 1;
}
