import { KubelingError } from '../../support/errors.ts';
import { HostClient } from './host.ts';
import { loadHostLogin } from './login.ts';
import { getRootName } from './names.ts';
import { PodCache } from './pods.ts';
import type { HostState } from './state.ts';

export interface HostConnection {
  host: HostClient;
  pods: PodCache;
}

export const createHostConnection = (host: HostClient): HostConnection => ({ host, pods: new PodCache(host) });

/** Connects to the recorded host cluster. Its address may have changed, but a different cluster is rejected. */
export async function reconnectToHost({ id, host: recorded }: HostState): Promise<HostConnection> {
  const host = new HostClient(await loadHostLogin(recorded), id);
  const { server } = host.login.choice;
  if (server !== recorded.server && !(await host.find('ConfigMap', getRootName(id)))) {
    throw new KubelingError(
      `The cluster was created on the host ${recorded.server}, but the context ${recorded.context} of ` +
        `${recorded.kubeconfig} now leads to ${server}, which does not have it.\nPoint the context at the first host again.`,
    );
  }
  return createHostConnection(host);
}
