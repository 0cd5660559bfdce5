import type { ImportNote, ImportReport } from '../../library/import/report.ts';
import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { defineStringOption } from '../options.ts';
import { withProgress } from '../progress.ts';
import { formatReportTable, printReport, reportOptions } from '../report-output.ts';
import { withCluster } from '../with-cluster.ts';

function formatReport({ imported, skipped, changed, added, warnings }: ImportReport): string[] {
  const formatNote = ({ kind, names: [first = '', ...others], reason }: ImportNote) => [
    kind,
    others.length ? `${first} and ${others.length} more` : first,
    reason,
  ];
  const tables = Object.entries({ Skipped: skipped, Changed: changed, Added: added })
    .filter(([, notes]) => notes.length)
    .map(([title, notes]) =>
      formatReportTable({ title, header: ['Kind', 'Objects', 'Reason'], rows: notes.map(formatNote) }),
    );
  const rows = Object.entries(imported).map(([kind, count]) => [kind, String(count)]);
  return [...tables, formatReportTable({ title: 'Imported', header: ['Kind', 'Count'], rows }), ...warnings];
}

export const importCommand = defineCommand({
  command: 'import [files..]',
  describe: "Add the objects of another cluster's dump. Its nodes become simulated, and its pods stay on them",
  builder: (yargs) =>
    yargs
      .positional('files', {
        type: 'string',
        array: true,
        describe: 'What `kubectl get -o yaml|json`, `kubectl cluster-info dump` or kwokctl wrote. - is standard input',
      })
      .options({
        ...reportOptions,
        timeout: {
          ...defineStringOption('How long the import may take'),
          defaultDescription: "the cluster's timeout, plus 10 ms for each object",
        },
      })
      .example('$0 import production.yaml', 'A file, or the directory of a dump')
      .example('$0 import production.yaml -o json', 'With the name of each object that was skipped or changed'),
  handler: (argv) => {
    // yargs drops a positional argument that is a dash.
    const files = [...(argv.files ?? []).filter((file) => file !== '-'), ...(process.argv.includes('-') ? ['-'] : [])];
    if (files.length === 0) throw new UsageError('Give the files to import, or - for standard input.');
    return withCluster(argv, async (cluster) => {
      const report = await withProgress('Importing', () =>
        cluster.importObjects(files, { timeout: argv.timeout, signal: getInterruptSignal() }),
      );
      printReport(argv.output, report, formatReport(report));
    });
  },
});
