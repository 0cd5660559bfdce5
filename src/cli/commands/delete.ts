import { deleteCluster, listClusterNames } from '../../library/named-clusters.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';
import { getDefaultClusterName } from '../../support/names.ts';
import { defineCommandGroup } from '../command.ts';
import { nameOption } from '../options.ts';

export const deleteCommand = defineCommandGroup('delete', 'Delete a cluster', (yargs) =>
  yargs.example('$0 delete cluster', 'Delete the cluster named default').command(
    'cluster',
    'Remove its processes or containers, its data and its kubeconfig entry',
    (yargs) =>
      yargs
        .options({ ...nameOption, all: { type: 'boolean', describe: 'Delete every cluster', conflicts: 'name' } })
        .example('$0 delete cluster --name big', 'Delete one')
        .example('$0 delete cluster --all', 'Delete them all'),
    async ({ name = getDefaultClusterName(), all }) => {
      const remove = async (each: string) =>
        console.log(
          (await deleteCluster(each)) ? `Deleted the cluster ${each}.` : `There is no cluster named ${each}.`,
        );
      if (!all) return remove(name);
      const outcomes = await Promise.allSettled((await listClusterNames()).map(remove));
      const failures = outcomes.flatMap((outcome) =>
        outcome.status === 'rejected' ? getErrorMessage(outcome.reason) : [],
      );
      if (failures.length) throw new KubelingError(failures.join('\n\n'));
    },
  ),
);
