import { once } from 'node:events';
import { resolve } from 'node:path';
import { streamComponentLog } from '../../library/inspection.ts';
import { defineCommand, defineCommandGroup } from '../command.ts';
import { parseIntegerFlag } from '../integer-flag.ts';
import { nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

export const logsCommand = defineCommand({
  command: 'logs <component>',
  describe: "Print a component's log",
  builder: (yargs) =>
    yargs
      .positional('component', { type: 'string', demandOption: true, describe: 'As `get components` lists it' })
      .options({
        ...nameOption,
        follow: { type: 'boolean', alias: 'f', describe: 'Keep printing new lines' },
        tail: { type: 'string', requiresArg: true, describe: 'Start with this many of the last lines' },
        audit: { type: 'boolean', describe: "Only kube-apiserver's audit events" },
      })
      .example('$0 logs kube-scheduler --tail 20', 'Its last lines'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      const { component, follow, audit } = argv;
      const tail = argv.tail === undefined ? undefined : parseIntegerFlag('tail', argv.tail);
      for await (const chunk of streamComponentLog(cluster, component, { follow, audit, tail })) {
        if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
      }
    }),
});

export const exportCommand = defineCommandGroup('export', 'Export logs', (yargs) =>
  yargs.example('$0 export logs out', 'Into the directory out').command(
    'logs <directory>',
    "Write every component's log into a directory, without keys",
    (yargs) =>
      yargs
        .options(nameOption)
        .positional('directory', { type: 'string', demandOption: true, describe: 'Created if it does not exist' })
        .example('$0 export logs out', 'To attach to a bug report'),
    (argv) =>
      withCluster(argv, async (cluster) => {
        await cluster.exportLogs(argv.directory);
        console.log(resolve(argv.directory));
      }),
  ),
);
