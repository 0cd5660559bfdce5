import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';

export const serveCommand = defineCommand({
  command: 'serve',
  describe: 'Lease clusters to a test runner over JSON-RPC, as the Go and Python clients do',
  builder: (yargs) =>
    yargs
      .option('stdio', { type: 'boolean', describe: 'Use standard input and output. Required' })
      .example('$0 serve --stdio', 'Until the input ends, which releases everything'),
  async handler({ stdio }) {
    if (!stdio) throw new UsageError('serve needs a transport. Add --stdio.');
    await (await import('../../server/stdio.ts')).serveStdio();
  },
});
