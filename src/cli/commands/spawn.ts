import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { defineStringOption, getTrailingCommand, nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

export const spawnCommand = defineCommand({
  command: 'spawn',
  describe: "Run a local program in place of a Deployment's container",
  builder: (yargs) =>
    yargs
      .usage(
        '$0 spawn --replaces deployment/NAME [flags] -- COMMAND\n\n' +
          "Run a local program with a container's arguments, environment, files and traffic, and exit with its code",
      )
      .options({
        ...nameOption,
        replaces: { ...defineStringOption('The Deployment, as deployment/NAME'), demandOption: true },
        namespace: { ...defineStringOption("The Deployment's namespace"), alias: 'n', defaultDescription: 'default' },
        container: defineStringOption('The container, if its pods have several'),
        liveness: {
          type: 'boolean',
          default: true,
          describe: 'Kill it when its liveness or startup probe fails. For a debugger, pass --no-liveness',
        },
        timeout: { ...defineStringOption('How long to wait for a pod that can start'), defaultDescription: '30s' },
      })
      // The handler rejects positional arguments, with specific advice.
      .strict(false)
      .strictOptions()
      .example('$0 spawn --replaces deployment/manager -n system -- ./bin/manager', 'With no image build'),
  handler: async (argv) => {
    const command = getTrailingCommand(argv);
    if (argv._.length > 1 || command.length === 0)
      throw new UsageError(
        'Give the command after --, as in: kubeling spawn --replaces deployment/manager -- ./manager',
      );
    const { replaces, namespace, container, liveness, timeout } = argv;
    const { runReplacement } = await import('../../library/operators/spawn.ts');
    process.exitCode = await withCluster(argv, ({ session }) =>
      runReplacement(session, command, { replaces, namespace, container, liveness, timeout }, getInterruptSignal()),
    );
  },
});
