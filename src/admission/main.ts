// The `admission` component. It is bundled as one file, so it reads its kubeconfig without @kubernetes/client-node.
import yargs from 'yargs';
import { readConnection } from '../kubeconfig/read.ts';
import { getErrorMessage } from '../support/errors.ts';
import { serveFlags } from './flags.ts';
import type { ServeOptions } from './options.ts';
import { startServer } from './server.ts';

const flags = yargs(process.argv.slice(2))
  .options(serveFlags)
  .demandOption('kubeconfig')
  .strict()
  .version(false)
  .detectLocale(false)
  .showHelpOnFail(false)
  .parseSync();

// As process 1 of a container, it would otherwise ignore the signal.
process.once('SIGTERM', () => process.exit(0));
await startServer(flags as ServeOptions, async () => readConnection(flags.kubeconfig)).catch((error) => {
  console.error(getErrorMessage(error));
  process.exit(1);
});
