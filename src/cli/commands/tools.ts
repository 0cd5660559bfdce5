import type { Cluster } from '../../library/cluster.ts';
import type { Tool } from '../../library/tools.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { getTrailingCommand, nameOption } from '../options.ts';
import { withCluster } from '../with-cluster.ts';

interface ToolCommand {
  describe: string;
  example: [args: string, meaning: string];
  /** The component that the tool connects to. */
  server: string;
}

const defineToolCommand = (tool: Tool, { describe, example, server }: ToolCommand) =>
  defineCommand({
    command: tool,
    describe,
    builder: (yargs) =>
      yargs
        .usage(`$0 ${tool} [--name NAME] -- ARGS\n\n${describe}`)
        .options(nameOption)
        .example(`$0 ${tool} -- ${example[0]}`, example[1])
        // The check rejects other arguments and flags, with specific advice.
        .strict(false)
        .check(({ _: positionals, $0, '--': args, name, verbose, ...otherFlags }) => {
          if (positionals.length === 1 && Object.keys(otherFlags).length === 0) return true;
          throw new UsageError(
            `Put -- before ${tool}'s own arguments: kubeling ${tool} [--name NAME] -- ${example[0]}`,
          );
        }),
    handler: (argv) =>
      withCluster(argv, async (cluster) => {
        const [{ prepareTool }, { runForegroundCommand }] = await Promise.all([
          import('../../library/tools.ts'),
          import('../../library/foreground-command.ts'),
        ]);
        const { command, env } = await prepareTool(cluster, tool, (topic, text) => console.error(`${topic}: ${text}`));
        process.exitCode = await runForegroundCommand([...command, ...getTrailingCommand(argv)], cluster, env);
        if (process.exitCode !== 0 && (await isStopped(cluster, server))) {
          console.error(`${server} is not running. Start it with \`kubeling start cluster --name ${cluster.name}\`.`);
        }
      }),
  });

/** Only a hint depends on it, so an unreachable runtime must not replace the tool's exit code. */
async function isStopped(cluster: Cluster, component: string): Promise<boolean> {
  const statuses = await cluster.components().catch(logIgnoredError('Listing the components'));
  return statuses?.find(({ name }) => name === component)?.status === 'stopped';
}

export const kubectlCommand = defineToolCommand('kubectl', {
  describe: "Run a kubectl of the cluster's version against it",
  example: ['get pods -A', 'Whatever your current context is'],
  server: 'kube-apiserver',
});

export const etcdctlCommand = defineToolCommand('etcdctl', {
  describe: "Run etcdctl against the cluster's etcd",
  example: ['get /registry --prefix --keys-only', 'Every key that Kubernetes has stored'],
  server: 'etcd',
});
