import type { Argv } from 'yargs';
import { defineCommandGroup } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { nameOption } from '../options.ts';
import { withProgress } from '../progress.ts';
import { withCluster } from '../with-cluster.ts';

const addComponentFlags = (yargs: Argv) =>
  yargs
    .options(nameOption)
    .positional('component', { type: 'string', demandOption: true, describe: 'As `get components` lists it' });

export const startCommand = defineCommandGroup('start', 'Start a stopped cluster or component', (yargs) =>
  yargs
    .example('$0 start cluster', 'After a stop or a reboot')
    .command(
      'cluster',
      'Start whatever does not run, with the data that it had',
      (yargs) =>
        yargs.options(nameOption).example('$0 start cluster', 'After a stop or a reboot, or to repair a degraded one'),
      (argv) =>
        withCluster(argv, async (cluster) => {
          await withProgress(`Starting the cluster ${cluster.name}`, (onProgress) =>
            cluster.start({ signal: getInterruptSignal(), onProgress }),
          );
          console.log(`The cluster ${cluster.name} is ready.`);
        }),
    )
    .command(
      'component <component>',
      'Start one component, and what it needs',
      (yargs) => addComponentFlags(yargs).example('$0 start component kube-scheduler', 'Schedule pods again'),
      (argv) =>
        withCluster(argv, async (cluster) => {
          await cluster.startComponent(argv.component, { signal: getInterruptSignal() });
          console.log(`${argv.component} is ready.`);
        }),
    ),
);

export const stopCommand = defineCommandGroup('stop', 'Stop a cluster or component, keeping its data', (yargs) =>
  yargs
    .example('$0 stop cluster', 'Free its memory until `start cluster`')
    .command(
      'cluster',
      'Stop every component',
      (yargs) => yargs.options(nameOption).example('$0 stop cluster', 'Free its memory until `start cluster`'),
      (argv) =>
        withCluster(argv, async (cluster) => {
          await cluster.stop();
          console.log(`The cluster ${cluster.name} is stopped.`);
        }),
    )
    .command(
      'component <component>',
      'Stop one component',
      (yargs) => addComponentFlags(yargs).example('$0 stop component kube-scheduler', 'Leave new pods Pending'),
      (argv) =>
        withCluster(argv, async (cluster) => {
          await cluster.stopComponent(argv.component);
          console.log(`${argv.component} is stopped.`);
        }),
    ),
);
