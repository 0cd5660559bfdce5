// Clusters by name. Each operation loads its implementation when it is called, since a command runs only one.
import type { ControlPlane } from '../cluster/control-plane.ts';
import type { ClusterSummary } from '../cluster/status.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { CreateOptions } from '../provision/create.ts';
import { Cluster } from './cluster.ts';
import { Session } from './session.ts';

export const deleteOrphanedClusters = async (): Promise<void> =>
  (await import('../pool/orphans.ts')).deleteOrphanedClusters();

const detach = (controlPlane: ControlPlane) =>
  controlPlane.runResetHooks({ final: true }).finally(() => controlPlane.close());

/** `onDispose` specifies what disposing of the handle does to the cluster. */
function createHandle(controlPlane: ControlPlane, onDispose: 'delete' | 'keep'): Cluster {
  const session = new Session(controlPlane, { ownsCluster: onDispose === 'delete' });
  const remove = () => detach(controlPlane).finally(() => deleteCluster(controlPlane.name, controlPlane.id));
  return new Cluster(session, remove, onDispose === 'keep' ? () => detach(controlPlane) : remove);
}

export async function createNamedCluster(
  settings: Settings,
  options: CreateOptions,
  onDispose: 'delete' | 'keep',
): Promise<Cluster> {
  const { createControlPlane } = await import('../provision/create.ts');
  return createHandle(await createControlPlane(settings, options), onDispose);
}

export async function openNamedCluster(name: string): Promise<Cluster> {
  const { openControlPlane } = await import('../cluster/open.ts');
  return createHandle(await openControlPlane(name), 'keep');
}

/** Returns whether the cluster existed. With `id`, a later cluster of the same name is not deleted. */
export const deleteCluster = async (name: string, id?: string): Promise<boolean> =>
  (await import('../provision/delete.ts')).deleteCluster(name, id);

export async function hasCluster(name: string): Promise<boolean> {
  const { getClusterDirectory, readRecord } = await import('../cluster/record.ts');
  return readRecord(getClusterDirectory(name)) !== undefined;
}

export const listClusterNames = async (): Promise<string[]> =>
  (await import('../cluster/record.ts')).listClusterNames();

/** Lists the clusters of this user, with the status of each. */
export async function listClusters(): Promise<ClusterSummary[]> {
  const [{ summarizeAllClusters }] = await Promise.all([import('../cluster/status.ts'), deleteOrphanedClusters()]);
  return summarizeAllClusters();
}
