import { describeCreate } from '../../library/preflight.ts';
import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import {
  createOptions,
  defineRepeatableOption,
  defineStringOption,
  getTrailingCommand,
  loadSettingsFromFlags,
} from '../options.ts';
import { withProgress } from '../progress.ts';

// An ephemeral cluster is never merged into a kubeconfig.
const { kubeconfig: _kubeconfig, ...clusterOptions } = createOptions;

export const runInClusterCommand = defineCommand({
  command: 'run',
  describe: 'Run a command against a clean, ephemeral cluster',
  builder: (yargs) =>
    yargs
      .usage(
        '$0 run [flags] -- COMMAND\n\nRun a command with KUBECONFIG set to a clean cluster, and exit with its code',
      )
      .options({
        'keep-warm': defineStringOption(
          'Reset the cluster afterwards, and keep it this long for the next run with the same settings',
        ),
        as: defineStringOption('Give the command only the rights of NAMESPACE/SERVICEACCOUNT'),
        webhooks: defineRepeatableOption(
          'A file or directory of webhook configurations that the command serves. Repeatable',
        ),
        artifacts: defineStringOption('A directory in which a failure leaves its objects, events and logs'),
        ...clusterOptions,
        'dry-run': { type: 'boolean', describe: 'Print how the cluster would be created, and run nothing' },
      })
      // The handler rejects positional arguments, with specific advice.
      .strict(false)
      .strictOptions()
      .example('$0 run -- go test -count=1 ./...', 'Test against a cluster that is then deleted')
      .example('$0 run --keep-warm 10m --manifests config/crd -- pytest', 'Skip the start-up next time')
      .example('$0 run --manifests config --as operators/widgets -- ./operator', "With a service account's rights"),
  handler: async (argv) => {
    const command = getTrailingCommand(argv);
    if (argv._.length > 1 || command.length === 0) {
      throw new UsageError('Give the command after --, as in: kubeling run -- go test -count=1 ./...');
    }
    const [settings, { runInCluster }] = await Promise.all([
      loadSettingsFromFlags(argv),
      import('../../library/run.ts'),
    ]);
    const signal = getInterruptSignal();
    if (argv.dryRun) return void process.stdout.write(await describeCreate({ ...settings, name: 'tmp' }, signal));
    process.exitCode = await runInCluster(settings, command, {
      ...argv,
      signal,
      log: console.error,
      showProgress: (create) => withProgress('Creating a cluster', create),
    });
  },
});
