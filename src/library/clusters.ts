import { loadSettings } from '../config/load.ts';
import type { ClusterConfig } from '../config/schema/cluster.ts';
import { acquireLease, createEphemeralLease, type Lease, type LeaseOptions } from '../pool/lease.ts';
import { deleteOrphanedClusters } from '../pool/orphans.ts';
import type { CreateOptions } from '../provision/create.ts';
import { getDefaultClusterName } from '../support/names.ts';
import { Cluster } from './cluster.ts';
import { createNamedCluster, openNamedCluster } from './named-clusters.ts';
import { Session } from './session.ts';

const createLeaseHandle = ({ controlPlane, release }: Lease) => new Cluster(new Session(controlPlane), release);

/**
 * Starts a cluster, and resolves once it is usable. With a name it joins the user's kubeconfig and outlives this
 * process. Without one it is deleted when this process exits, for whatever reason.
 */
export async function createCluster(config: ClusterConfig = {}, options: CreateOptions = {}): Promise<Cluster> {
  const [settings] = await Promise.all([loadSettings(config), deleteOrphanedClusters()]);
  if (settings.name) return createNamedCluster(settings, options, 'delete');
  return createLeaseHandle(await createEphemeralLease(settings, options));
}

/** Leases a clean ephemeral cluster: an idle one with these settings, or else a new one. Disposal releases it. */
export async function leaseCluster(config: ClusterConfig = {}, options: LeaseOptions = {}): Promise<Cluster> {
  const [settings] = await Promise.all([loadSettings(config), deleteOrphanedClusters()]);
  return createLeaseHandle(await acquireLease(settings, options));
}

/** Opens an existing cluster. Disposal leaves it running; `delete` removes it. */
export async function openCluster(name = getDefaultClusterName()): Promise<Cluster> {
  const [cluster] = await Promise.all([openNamedCluster(name), deleteOrphanedClusters()]);
  return cluster;
}
