import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import {
  defineOutputOption,
  defineRepeatableOption,
  defineStringOption,
  getTrailingCommand,
  nameOption,
} from '../options.ts';
import { withCluster } from '../with-cluster.ts';

const RECORD_DESCRIPTION = 'Record until a command ends or Ctrl-C, and write a page of charts';

const recordCommand = defineCommand({
  command: 'record',
  describe: RECORD_DESCRIPTION,
  builder: (yargs) =>
    yargs
      .usage(`$0 metrics record --out FILE [-- COMMAND]\n\n${RECORD_DESCRIPTION}`)
      .hide('component')
      .options({
        ...nameOption,
        out: {
          ...defineRepeatableOption('FILE.html for the page, or FILE.json for the data. Repeatable'),
          demandOption: true,
        },
        interval: { ...defineStringOption('The time between samples'), default: '1s' },
      })
      .example('$0 metrics record --out report.html -- ./load.sh', 'While a command runs against the cluster')
      .example('$0 metrics record --out report.html --out data.json', 'Until Ctrl-C'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      const [{ recordMetrics }, { parseInterval }] = await Promise.all([
        import('../../library/metrics/recording.ts'),
        import('../metrics/interval.ts'),
      ]);
      process.exitCode = await recordMetrics(cluster, {
        out: argv.out,
        intervalMs: parseInterval(argv.interval),
        command: getTrailingCommand(argv),
        signal: getInterruptSignal(),
        log: console.error,
      });
    }),
});

export const metricsCommand = defineCommand({
  command: 'metrics [component..]',
  describe: "Show how the control plane is doing, or a component's samples",
  builder: (yargs) =>
    yargs
      .command(recordCommand)
      .positional('component', { type: 'string', array: true, describe: 'Whose samples to list. With none, a summary' })
      .options({
        ...nameOption,
        output: { ...defineOutputOption(['table', 'json', 'prometheus']).output, global: false },
        match: { ...defineStringOption('List the samples whose name matches this regular expression'), global: false },
        watch: { type: 'boolean', alias: 'w', describe: 'Keep it live, with rates over the interval', global: false },
        interval: { ...defineStringOption('The time between samples, with --watch'), default: '2s', global: false },
      })
      .example('$0 metrics --watch', 'A live summary')
      .example('$0 metrics kube-scheduler --match pending', 'Some of its samples')
      .example('$0 metrics etcd -o prometheus', 'What its endpoint answers'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      const { printMetrics } = await import('../metrics/show.ts');
      await printMetrics(cluster, { ...argv, components: argv.component ?? [] });
    }),
});
