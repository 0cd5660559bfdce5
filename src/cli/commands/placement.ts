import { defineCommand } from '../command.ts';
import { createPageWriter, formatReportTable, pageOption, printReport, reportOptions } from '../report-output.ts';
import { withCluster } from '../with-cluster.ts';

export const placementCommand = defineCommand({
  command: 'placement',
  describe:
    'Wait until scheduling is idle, and show the requests on each node, the spread of workloads and Pending pods',
  builder: (yargs) =>
    yargs
      .options({ ...reportOptions, ...pageOption })
      .example('$0 get placement', 'How full the nodes, zones and groups are')
      .example('$0 get placement --out placement.html', 'With a map of the nodes'),
  handler: (argv) =>
    withCluster(argv, async (cluster) => {
      const writePage = await createPageWriter(argv.out);
      const placement = await cluster.getPlacement({ timeout: argv.timeout });
      const { buildPlacementTables, formatSummary } = await import('../../library/placement/tables.ts');
      const { renderPlacementPage } = await import('../../library/placement/page.ts');
      printReport(argv.output, placement, [
        ...buildPlacementTables(placement).map(formatReportTable),
        formatSummary(placement),
      ]);
      writePage?.(renderPlacementPage(cluster.name, placement));
    }),
});
