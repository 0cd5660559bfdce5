import { listClusterArtifacts, renderKubeconfig } from '../../library/inspection.ts';
import { hasCluster, listClusters } from '../../library/named-clusters.ts';
import { listPlannedArtifacts } from '../../library/preflight.ts';
import { getDefaultClusterName } from '../../support/names.ts';
import { defineCommandGroup } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import {
  artifactOptions,
  defineOutputOption,
  defineStringOption,
  loadSettingsFromFlags,
  nameOption,
  type SettingsFlags,
} from '../options.ts';
import { formatTable } from '../table.ts';
import { withCluster } from '../with-cluster.ts';
import { placementCommand } from './placement.ts';

const output = defineOutputOption(['table', 'json']);

function printItems<Item>(format: string, items: Item[], columns: Record<string, (item: Item) => unknown>): void {
  const formatCells = (item: Item) => Object.values(columns).map((read) => String(read(item) ?? ''));
  console.log(
    format === 'json' ? JSON.stringify(items, null, 2) : formatTable(Object.keys(columns), items.map(formatCells)),
  );
}

/** Lists the cluster's artifacts. With any of create's flags, or without a cluster, it lists those that a create would use. */
async function listArtifacts(flags: SettingsFlags) {
  const hasCreateFlags = Object.keys(artifactOptions).some((flag) => flag in flags);
  if (hasCreateFlags || (!flags.name && !(await hasCluster(getDefaultClusterName()))))
    return listPlannedArtifacts(await loadSettingsFromFlags(flags), getInterruptSignal());
  return withCluster(flags, listClusterArtifacts);
}

export const getCommand = defineCommandGroup(
  'get',
  'List clusters, components, artifacts or the placement of pods, or print a kubeconfig',
  (yargs) =>
    yargs
      .example('$0 get clusters', 'Which clusters there are')
      .command(
        'clusters',
        'List the clusters, and whether each is running, stopped, degraded or damaged',
        (yargs) => yargs.options(output).example('$0 get clusters -o json', 'For a script'),
        async (argv) =>
          printItems(argv.output, await listClusters(), {
            NAME: ({ name }) => name,
            RUNTIME: ({ runtime }) => runtime,
            VERSION: ({ kubeVersion }) => kubeVersion,
            STATUS: ({ status, down = [], problem = down.length ? `down: ${down.join(', ')}` : '' }) =>
              problem ? `${status} (${problem.split('\n')[0]})` : status,
          }),
      )
      .command(
        'components',
        "List a cluster's components",
        (yargs) => yargs.options({ ...nameOption, ...output }).example('$0 get components', 'Which of them run'),
        (argv) =>
          withCluster(argv, async (cluster) =>
            printItems(argv.output, await cluster.components(), {
              NAME: ({ name }) => name,
              STATUS: ({ status }) => status,
              PID: ({ pid }) => pid,
            }),
          ),
      )
      .command(placementCommand)
      .command(
        'kubeconfig',
        "Print a kubeconfig for the cluster: the admin's, or a service account's",
        (yargs) =>
          yargs
            .options({
              ...nameOption,
              as: defineStringOption('Have only the rights of this service account, NAMESPACE/NAME'),
              ...defineOutputOption(['yaml', 'json']),
            })
            .example('$0 get kubeconfig > dev.kubeconfig', 'A file for this cluster alone')
            .example('$0 get kubeconfig --as operators/widgets', 'With the rights of an operator'),
        (argv) =>
          withCluster(
            argv,
            async (cluster) => void process.stdout.write(await renderKubeconfig(cluster, argv.output, argv.as)),
          ),
      )
      .command(
        'artifacts',
        'List the binaries or images of a cluster, or of one that these flags would create',
        (yargs) =>
          yargs
            .options({ ...nameOption, ...artifactOptions, ...output })
            .example('$0 get artifacts --runtime docker', 'The images to mirror'),
        async (argv) =>
          printItems(argv.output, await listArtifacts(argv), {
            NAME: ({ name }) => name,
            VERSION: ({ version }) => version,
            LOCATION: ({ location }) => location,
          }),
      ),
);
