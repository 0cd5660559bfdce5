import type { Cluster } from '../library/cluster.ts';
import { openNamedCluster } from '../library/named-clusters.ts';
import { getDefaultClusterName } from '../support/names.ts';

/** Runs `work` on the cluster that `--name` selects. */
export async function withCluster<T>(
  { name = getDefaultClusterName() }: { name?: string },
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  await using cluster = await openNamedCluster(name);
  return await work(cluster);
}
