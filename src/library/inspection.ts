// Read-only operations on a cluster that are not part of the public handle.
import { readFile } from 'node:fs/promises';
import type { LogOptions } from '../cluster/logs.ts';
import type { NamedArtifact } from '../provision/artifacts.ts';
import type { Cluster } from './cluster.ts';

export interface ClusterEndpoints {
  server: string;
  prometheusUrl?: string;
  /** The kubeconfig that the settings name, if they do. */
  kubeconfig?: string;
  /** The kubeling command that runs kubectl against the cluster. */
  kubectlCommand: string;
}

export async function getClusterEndpoints(cluster: Cluster): Promise<ClusterEndpoints> {
  const { controlPlane } = cluster.session;
  return {
    server: (await controlPlane.getConnection()).server,
    prometheusUrl: controlPlane.hasComponent('prometheus') ? await cluster.prometheusUrl() : undefined,
    kubeconfig: controlPlane.settings.kubeconfig,
    kubectlCommand: (await import('../cluster/record.ts')).formatCommand(cluster.name, 'kubectl'),
  };
}

export const listClusterArtifacts = async ({ session }: Cluster): Promise<NamedArtifact[]> =>
  (await import('../provision/artifacts.ts')).toNamedArtifacts(session.controlPlane.record.artifacts);

/** Returns the kubeconfig of `serviceAccount`, or else the admin's. */
export async function renderKubeconfig(
  cluster: Cluster,
  format: 'json' | 'yaml',
  serviceAccount?: string,
): Promise<string> {
  const json =
    serviceAccount === undefined
      ? await (await import('../cluster/kubeconfigs.ts')).renderAdminKubeconfig(cluster.session.controlPlane)
      : await readFile(await cluster.kubeconfigFor({ serviceAccount }), 'utf8');
  return format === 'json' ? json : (await import('js-yaml')).dump(JSON.parse(json), { lineWidth: -1 });
}

/** Streams a component's log, redacted. */
export async function* streamComponentLog(
  { session }: Cluster,
  component: string,
  options: LogOptions & { follow?: boolean },
): AsyncIterable<string> {
  const { redactLog, streamLog } = await import('../cluster/logs.ts');
  yield* redactLog(streamLog(session.controlPlane, component, options), options);
}
