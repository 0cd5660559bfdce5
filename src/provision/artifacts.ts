import { findBinaries } from '../artifacts/binaries.ts';
import { linkKubebuilderAssets } from '../artifacts/kubebuilder-assets.ts';
import type { ControlPlane } from '../cluster/control-plane.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { Artifact, OperationOptions } from '../spec/runtime.ts';
import { createAbortController } from '../support/wait.ts';
import { withDryRunCluster } from './dry-run.ts';
import { type ResolvedArtifacts, resolveArtifacts } from './plan.ts';

export type Tool = 'kubectl' | 'etcdctl';

export type NamedArtifact = Artifact & { name: string };

export const toNamedArtifacts = (artifacts: Record<string, Artifact>): NamedArtifact[] =>
  Object.entries(artifacts).map(([name, { location, version }]) => ({ name, location, version }));

async function findTool(
  tool: Tool,
  { settings, releases }: Pick<ResolvedArtifacts, 'settings'> & Partial<ResolvedArtifacts>,
  operationOptions: OperationOptions,
): Promise<NamedArtifact> {
  const version = tool === 'kubectl' ? releases?.kubernetes : releases?.etcd;
  const [found] = await findBinaries([{ name: tool, version }], { ...operationOptions, source: settings.source });
  return { name: tool, ...(found as Artifact) };
}

/** Returns the programs that a cluster with `settings` runs. With `dryRun`, returns their paths without downloading. */
export function listArtifacts(settings: Settings, operationOptions: OperationOptions): Promise<NamedArtifact[]> {
  return withDryRunCluster(settings, async (controlPlane) =>
    toNamedArtifacts((await resolveArtifacts(controlPlane, settings, operationOptions)).artifacts),
  );
}

/** Downloads everything that a cluster with `settings` needs offline, including kubectl and etcdctl. */
export function fetchArtifacts(settings: Settings, operationOptions: OperationOptions): Promise<NamedArtifact[]> {
  return withDryRunCluster(settings, async (controlPlane) => {
    const resolved = await resolveArtifacts(controlPlane, settings, operationOptions);
    const tools = [
      await findTool('kubectl', resolved, operationOptions),
      await findTool('etcdctl', resolved, operationOptions),
    ];
    return [...toNamedArtifacts(resolved.artifacts), ...tools];
  });
}

export async function fetchKubebuilderAssets(settings: Settings, operationOptions: OperationOptions): Promise<string> {
  const artifacts = await fetchArtifacts(settings, operationOptions);
  return linkKubebuilderAssets(artifacts.filter(({ name }) => ['etcd', 'kube-apiserver', 'kubectl'].includes(name)));
}

/** Returns the path of a tool of the cluster's version, downloading it if necessary. */
export async function resolveToolPath(
  controlPlane: ControlPlane,
  tool: Tool,
  operationOptions: Partial<OperationOptions> = {},
): Promise<string> {
  return (await findTool(tool, controlPlane.record, { signal: createAbortController().signal, ...operationOptions }))
    .location;
}
