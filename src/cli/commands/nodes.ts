import type { Argv } from 'yargs';
import type { NodeSelection } from '../../library/simulation/node-failure.ts';
import { UsageError } from '../../support/errors.ts';
import { defineCommandGroup } from '../command.ts';
import { parseIntegerFlag } from '../integer-flag.ts';
import { defineStringOption, nameOption } from '../options.ts';
import { withProgress } from '../progress.ts';
import { withCluster } from '../with-cluster.ts';

const addNodeFlags = (yargs: Argv) =>
  yargs
    .options({ ...nameOption, selector: { ...defineStringOption('A label selector, instead of names'), alias: 'l' } })
    .positional('nodes', { type: 'string', array: true, describe: 'Names, as `kubectl get nodes` lists them' });

function parseNodeSelection({ nodes = [], selector }: { nodes?: string[]; selector?: string }): NodeSelection {
  if (nodes.length > 0 === (selector !== undefined)) throw new UsageError('Give either node names or --selector.');
  return selector === undefined ? nodes : { labelSelector: selector };
}

export const scaleCommand = defineCommandGroup('scale', 'Change how many nodes there are', (yargs) =>
  yargs.example('$0 scale node --replicas 100', 'Grow or shrink to 100 nodes').command(
    ['node', 'nodes'],
    'Set the size of a node group, and wait until its nodes are schedulable',
    (yargs) =>
      yargs
        .options({
          ...nameOption,
          replicas: { ...defineStringOption('How many nodes the group should have'), demandOption: true },
          group: defineStringOption('The node group, if the cluster has more than one'),
        })
        .example('$0 scale node --replicas 100', 'Grow or shrink to 100 nodes')
        .example('$0 scale node --group gpu --replicas 0', 'Remove the nodes of one group, with their pods'),
    (argv) => {
      const replicas = parseIntegerFlag('replicas', argv.replicas);
      const nodes = `${replicas} ${replicas === 1 ? 'node' : 'nodes'}`;
      return withCluster(argv, async (cluster) => {
        const removed = await withProgress(`Scaling to ${nodes}`, () =>
          cluster.scaleNodes(replicas, { group: argv.group }),
        );
        if (removed.length) console.log(`Removed nodes: ${removed.join(', ')}`);
        console.log(`Scaled ${argv.group ? `the group ${argv.group}` : `the cluster ${cluster.name}`} to ${nodes}.`);
      });
    },
  ),
);

export const failCommand = defineCommandGroup('fail', 'Make nodes fail', (yargs) =>
  yargs.example('$0 fail node node-0', 'See its pods evicted and replaced').command(
    ['node [nodes..]', 'nodes'],
    'Make nodes unreachable, and wait until the controllers have tainted them and evicted their pods',
    (yargs) =>
      addNodeFlags(yargs)
        .options({
          'evict-after': {
            ...defineStringOption('Replaces the default toleration of 5 minutes on their pods'),
            defaultDescription: '0s',
          },
        })
        .example('$0 fail node node-0', 'See its pods evicted and replaced within seconds')
        .example('$0 fail node -l topology.kubernetes.io/zone=a', 'Fail a whole zone')
        .example('$0 fail node node-0 --evict-after 5m', 'Wait as long as a real cluster would'),
    (argv) =>
      withCluster(argv, async (cluster) => {
        const names = await cluster.failNodes(parseNodeSelection(argv), { evictAfter: argv.evictAfter });
        for (const name of names) console.log(`${name} has failed.`);
      }),
  ),
);

export const recoverCommand = defineCommandGroup('recover', 'Recover failed nodes', (yargs) =>
  yargs.example('$0 recover node node-0', 'Undo `fail node`').command(
    ['node [nodes..]', 'nodes'],
    'Make failed nodes Ready and schedulable again',
    (yargs) => addNodeFlags(yargs).example('$0 recover node node-0', 'Undo `fail node`'),
    (argv) =>
      withCluster(argv, async (cluster) => {
        for (const name of await cluster.recoverNodes(parseNodeSelection(argv))) console.log(`${name} is Ready.`);
      }),
  ),
);
