import { escapeSingleLine } from '../../support/escape.ts';
import { defineCommand } from '../command.ts';
import { parseIntegerFlag } from '../integer-flag.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { defineRepeatableOption, defineStringOption } from '../options.ts';
import { withProgress } from '../progress.ts';
import { createPageWriter, formatReportTable, pageOption, printReport, reportOptions } from '../report-output.ts';
import { withCluster } from '../with-cluster.ts';

/** It differs from the codes of an error, which is no answer. */
const DOES_NOT_FIT_EXIT_CODE = 3;
const MAX_MOVED_PODS_SHOWN = 10;

export const whatIfCommand = defineCommand({
  command: 'what-if',
  describe: `Try changes in a copy of the cluster. Exits with 0 if everything still fits, and with ${DOES_NOT_FIT_EXIT_CODE} if not`,
  builder: (yargs) =>
    yargs
      .options({
        drain: defineRepeatableOption('Drain the nodes of this label selector, within disruption budgets. Repeatable'),
        fail: defineRepeatableOption('Fail the nodes of this label selector. Repeatable'),
        apply: defineRepeatableOption('Apply this file or directory. Repeatable'),
        'scheduler-config': defineRepeatableOption('Schedule all pods again with this config. Repeat it to compare'),
        'fewest-nodes': defineStringOption("Search for the smallest count of this label selector's nodes that fits"),
        rounds: { ...defineStringOption('Run this many times, and report the range'), default: '1' },
        ...reportOptions,
        ...pageOption,
      })
      .example('$0 what-if --fail topology.kubernetes.io/zone=a', 'Whether the workloads fit without a zone')
      .example(
        '$0 what-if --fewest-nodes pool=general --fail topology.kubernetes.io/zone=a',
        'How many nodes that takes',
      )
      .example('$0 what-if --scheduler-config bin-packing.yaml --rounds 5', 'How many nodes bin packing would use'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      const { drain, fail, apply, fewestNodes, timeout } = argv;
      const rounds = parseIntegerFlag('rounds', argv.rounds);
      const writePage = await createPageWriter(argv.out);
      const report = await withProgress('Trying it in a copy of the cluster', (onProgress) =>
        cluster.runWhatIf({
          ...{ drain, fail, apply, fewestNodes, rounds, timeout },
          schedulerConfigs: argv.schedulerConfig,
          signal: getInterruptSignal(),
          onTrial: (description) => onProgress('trial', description),
        }),
      );
      const { buildWhatIfTables, formatVerdict, listNotes, renderWhatIfPage } = await import(
        '../../library/what-if/report.ts'
      );
      const tables = buildWhatIfTables(report, MAX_MOVED_PODS_SHOWN).map(formatReportTable);
      if (!report.fits) process.exitCode = DOES_NOT_FIT_EXIT_CODE;
      writePage?.(renderWhatIfPage(cluster.name, report));
      printReport(argv.output, report, [
        ...tables,
        ...[...listNotes(report), formatVerdict(report)].map(escapeSingleLine),
      ]);
    }),
});
