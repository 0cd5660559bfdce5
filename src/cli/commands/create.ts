import type { Argv } from 'yargs';
import type { Cluster } from '../../library/cluster.ts';
import { getClusterEndpoints } from '../../library/inspection.ts';
import { createNamedCluster, hasCluster } from '../../library/named-clusters.ts';
import { describeCreate } from '../../library/preflight.ts';
import type { Settings } from '../../library/settings.ts';
import { DEFAULT_CLUSTER } from '../../support/names.ts';
import { defineCommandGroup } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { createOptions, loadSettingsFromFlags, nameOption } from '../options.ts';
import { createProgressDisplay, withProgress } from '../progress.ts';
import { withCluster } from '../with-cluster.ts';

const addCreateFlags = (yargs: Argv) =>
  yargs.options({
    ...nameOption,
    ...createOptions,
    'dry-run': { type: 'boolean', describe: 'Print what would be done, and change nothing' },
  });

async function runCreate(
  settings: Settings,
  { retain, dryRun }: { retain?: boolean; dryRun?: boolean },
): Promise<void> {
  const signal = getInterruptSignal();
  if (dryRun) return void process.stdout.write(await describeCreate(settings, signal));
  const display = createProgressDisplay(`Creating the cluster ${settings.name ?? DEFAULT_CLUSTER}`);
  await using cluster = await createNamedCluster(settings, { ...display, signal, retain }, 'keep');
  await printEndpoints(cluster);
}

async function printEndpoints(cluster: Cluster): Promise<void> {
  const { name, kubeVersion } = cluster;
  const [{ server, prometheusUrl, kubeconfig, kubectlCommand }, shlex] = await Promise.all([
    getClusterEndpoints(cluster),
    import('shlex'),
  ]);
  const kubectl = ['kubectl', ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), '--context', `kubeling-${name}`];
  console.log(`The cluster ${name} is ready: Kubernetes ${kubeVersion} at ${server}`);
  if (prometheusUrl) console.log(`Prometheus: ${prometheusUrl}`);
  console.log(`Try: ${shlex.join([...kubectl, 'get', 'nodes'])}`);
  console.log(`Or, with no kubectl installed: ${kubectlCommand} -- get nodes`);
}

async function runApply(cluster: Cluster, settings: Settings, dryRun = false): Promise<void> {
  const signal = getInterruptSignal();
  const unchanged = `The cluster ${cluster.name} already matches.`;
  if (dryRun) {
    const { describeReconfiguration } = await import('../../library/reconfiguration.ts');
    return console.log((await describeReconfiguration(cluster, settings, signal)) || unchanged);
  }
  const { started, removed, removedNodes, populated } = await withProgress(
    `Applying to the cluster ${cluster.name}`,
    (onProgress) => cluster.applySettings(settings, { signal, onProgress }),
  );
  if (started.length) console.log(`Started with the new settings: ${started.join(', ')}`);
  if (removed.length) console.log(`Removed: ${removed.join(', ')}`);
  if (removedNodes.length) console.log(`Removed nodes: ${removedNodes.join(', ')}`);
  if (started.length || removed.length || populated) await printEndpoints(cluster);
  else console.log(unchanged);
}

export const createCommand = defineCommandGroup('create', 'Create a cluster', (yargs) =>
  yargs.example('$0 create cluster', 'A cluster with one node').command(
    'cluster',
    'Start a control plane with simulated nodes, and add it to the kubeconfig',
    (yargs) =>
      addCreateFlags(yargs)
        .example('$0 create cluster', 'A cluster named default, with one node')
        .example('$0 create cluster --name big --nodes 100', 'A second one, with 100 nodes')
        .example('$0 create cluster --extra-args kube-scheduler=v=4 --dry-run', 'See what would run'),
    async (argv) => runCreate(await loadSettingsFromFlags(argv), argv),
  ),
);

export const applyCommand = defineCommandGroup('apply', 'Create a cluster, or change it to match a config', (yargs) =>
  yargs.example('$0 apply cluster --config cluster.yaml', 'Make the cluster match the file').command(
    'cluster',
    'Create the cluster, or restart just the components whose settings changed',
    (yargs) =>
      addCreateFlags(yargs)
        .demandOption('config')
        .example('$0 apply cluster --config cluster.yaml --dry-run', 'See the difference')
        .example('$0 apply cluster --config cluster.yaml', 'Make the cluster match the file'),
    async (argv) => {
      const settings = await loadSettingsFromFlags(argv);
      if (await hasCluster(settings.name ?? DEFAULT_CLUSTER))
        await withCluster(settings, (cluster) => runApply(cluster, settings, argv.dryRun));
      else await runCreate(settings, argv);
    },
  ),
);
