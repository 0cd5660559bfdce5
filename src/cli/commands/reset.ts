import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

export const resetCommand = defineCommand({
  command: 'reset',
  describe: 'Return a cluster to how create left it',
  builder: (yargs) => yargs.options(nameOption).example('$0 reset', 'Undo all that a test did'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      await cluster.reset({ signal: getInterruptSignal() });
      console.log(`The cluster ${cluster.name} is reset.`);
    }),
});
