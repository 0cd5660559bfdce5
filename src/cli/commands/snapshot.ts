import type { Argv, CommandModule } from 'yargs';
import { getInterruptSignal } from '../interrupt.ts';
import { nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

const addFileFlags = (yargs: Argv) =>
  yargs.options(nameOption).positional('file', { type: 'string', demandOption: true, describe: 'The snapshot file' });

export const snapshotCommand: CommandModule = {
  command: 'snapshot',
  describe: "Save a cluster's objects to a file, or return to them",
  builder: (yargs) =>
    yargs
      .example('$0 snapshot save demo.snapshot', 'Keep the present state')
      .command(
        'save <file>',
        'Write every object, Secrets included, to a file that only you can read',
        (yargs) => addFileFlags(yargs).example('$0 snapshot save demo.snapshot', 'Keep the present state'),
        (argv) =>
          withCluster(argv, async (cluster) => {
            await cluster.saveSnapshot(argv.file, { signal: getInterruptSignal() });
            console.log(`Saved the cluster ${cluster.name} to ${argv.file}.`);
          }),
      )
      .command(
        'restore <file>',
        "Replace a cluster's objects with those of a snapshot, from this cluster or another",
        (yargs) => addFileFlags(yargs).example('$0 snapshot restore demo.snapshot', 'Return to that state'),
        (argv) =>
          withCluster(argv, async (cluster) => {
            await cluster.restoreSnapshot(argv.file, { signal: getInterruptSignal() });
            console.log(`Restored ${argv.file} into the cluster ${cluster.name}.`);
          }),
      )
      .demandCommand(1, 'Say whether to save or restore.'),
  handler: () => {},
};
