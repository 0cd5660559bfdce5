import yargs, { type Argv } from 'yargs';
import { deleteOrphanedClusters } from '../library/named-clusters.ts';
import { UsageError } from '../support/errors.ts';
import { KUBELING_VERSION } from '../support/version.ts';
import { admissionCommand } from './commands/admission.ts';
import { createCompletionCommand } from './commands/completion.ts';
import { applyCommand, createCommand } from './commands/create.ts';
import { deleteCommand } from './commands/delete.ts';
import { doctorCommand } from './commands/doctor.ts';
import { fetchCommand } from './commands/fetch.ts';
import { getCommand } from './commands/get.ts';
import { importCommand } from './commands/import.ts';
import { loadCommand } from './commands/load.ts';
import { exportCommand, logsCommand } from './commands/logs.ts';
import { metricsCommand } from './commands/metrics.ts';
import { failCommand, recoverCommand, scaleCommand } from './commands/nodes.ts';
import { resetCommand } from './commands/reset.ts';
import { runInClusterCommand } from './commands/run.ts';
import { serveCommand } from './commands/serve.ts';
import { simulateCommand } from './commands/simulate.ts';
import { snapshotCommand } from './commands/snapshot.ts';
import { spawnCommand } from './commands/spawn.ts';
import { startCommand, stopCommand } from './commands/start-stop.ts';
import { etcdctlCommand, kubectlCommand } from './commands/tools.ts';
import { whatIfCommand } from './commands/what-if.ts';

interface YargsInternals {
  getInternalMethods(): { getUsageInstance(): { cacheHelpMessage(): void } };
}

export function createParser(args: string[]): Argv {
  const root = yargs(args);
  // yargs lays out the help text before every command, in case its handler shows it. None does, and that takes 20 ms.
  (root as unknown as YargsInternals).getInternalMethods().getUsageInstance().cacheHelpMessage = () => {};
  return root
    .scriptName('kubeling')
    .usage('Run a real Kubernetes control plane with simulated nodes.\n\nUsage: $0 COMMAND')
    .parserConfiguration({
      'populate--': true,
      'greedy-arrays': false,
      'parse-positional-numbers': false,
      'dot-notation': false,
    })
    .detectLocale(false)
    .option('verbose', { type: 'boolean', describe: 'Log each step, wait and subprocess, as KUBELING_DEBUG=1 does' })
    .middleware(async (argv) => {
      // Daemons and commands that this process starts inherit the environment variable.
      if (argv.verbose) process.env.KUBELING_DEBUG = '1';
      if (!argv['dry-run'] && !argv.help && !argv.version) await deleteOrphanedClusters();
    })
    .command(createCommand)
    .command(applyCommand)
    .command(deleteCommand)
    .command(startCommand)
    .command(stopCommand)
    .command(getCommand)
    .command(logsCommand)
    .command(exportCommand)
    .command(loadCommand)
    .command(scaleCommand)
    .command(failCommand)
    .command(recoverCommand)
    .command(simulateCommand)
    .command(runInClusterCommand)
    .command(serveCommand)
    .command(spawnCommand)
    .command(resetCommand)
    .command(snapshotCommand)
    .command(importCommand)
    .command(whatIfCommand)
    .command(kubectlCommand)
    .command(etcdctlCommand)
    .command(metricsCommand)
    .command(admissionCommand)
    .command(fetchCommand)
    .command(doctorCommand)
    .command(createCompletionCommand(root))
    .example('$0 create cluster --nodes 3', 'Start a cluster and make it the current context')
    .demandCommand(1, 'Give a command.')
    .recommendCommands()
    .strict()
    .version(KUBELING_VERSION)
    .alias('help', 'h')
    .wrap(Math.min(process.stdout.columns ?? 120, 120))
    .exitProcess(false)
    .fail((message, error, usage) => {
      if (error && error.name !== 'YError') throw error;
      // yargs reports only the number of missing arguments. The first line of the help names them.
      const problem = message.startsWith('Not enough non-option arguments')
        ? `An argument is missing: ${String(usage.help()).split('\n')[0]}`
        : message;
      throw new UsageError(`${problem}\nAdd --help to see what the command takes.`);
    });
}
