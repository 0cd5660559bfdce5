import type { ControlPlane } from '../cluster/control-plane.ts';
import { resolveToolPath, type Tool } from '../provision/artifacts.ts';
import { formatHostPort } from '../spec/placement.ts';
import type { Cluster } from './cluster.ts';
import type { ProgressListener } from './progress.ts';

export type { Tool };

export interface ToolInvocation {
  /** The executable, and the flags that connect it to the cluster. */
  command: string[];
  /** Overrides of the cluster's environment. An undefined value unsets a variable. */
  env?: NodeJS.ProcessEnv;
}

/** Downloads `tool` in the cluster's version, if it is not cached. */
export async function prepareTool(cluster: Cluster, tool: Tool, onProgress: ProgressListener): Promise<ToolInvocation> {
  const { controlPlane } = cluster.session;
  const path = await resolveToolPath(controlPlane, tool, { onProgress });
  return tool === 'etcdctl' ? buildEtcdctlInvocation(controlPlane, path) : { command: [path] };
}

async function buildEtcdctlInvocation({ runtime, pki }: ControlPlane, path: string): Promise<ToolInvocation> {
  const flags = Object.entries({
    endpoints: `https://${formatHostPort(await runtime.getAddress('etcd', 'client'))}`,
    cacert: pki.getPath('etcd-ca.crt'),
    cert: pki.getPath('etcd-admin.crt'),
    key: pki.getPath('etcd-admin.key'),
  });
  // etcdctl rejects a flag whose variable is set too, as it may be for another etcd.
  const unset = Object.fromEntries(flags.map(([flag]) => [`ETCDCTL_${flag.toUpperCase()}`, undefined]));
  return {
    command: [path, ...flags.map(([flag, value]) => `--${flag}=${value}`)],
    env: { ...unset, ETCDCTL_API: undefined },
  };
}
