import { type CredentialsProvider, createCredentialsProvider, loadKubeconfig } from '../../kubeconfig/credentials.ts';
import type { HostCluster } from '../../spec/runtime.ts';
import { UsageError } from '../../support/errors.ts';
import type { HostSelection } from './state.ts';

export interface HostLogin {
  choice: HostSelection;
  credentials: CredentialsProvider;
}

/** Reads the kubeconfig that the user specified. Its current context is ignored. */
export async function loadHostLogin({ kubeconfig, context: asked, namespace }: HostCluster = {}): Promise<HostLogin> {
  if (!kubeconfig) throw createMissingHostError();
  const config = await loadKubeconfig(kubeconfig);
  const names = config.contexts.map(({ name }) => name);
  const context = asked ?? (names.length === 1 ? names[0] : undefined);
  if (!context || !names.includes(context)) {
    const problem = asked ? `has no context named ${asked}` : `has ${names.length} contexts`;
    throw new UsageError(
      `The host's kubeconfig ${kubeconfig} ${problem}.\n  Its contexts: ${names.join(', ') || 'none'}\n` +
        'Name the host with --host-context, or host.context. The current context is never used.',
    );
  }
  config.setCurrentContext(context);
  const server = config.getCurrentCluster()?.server;
  if (!server || !config.getCurrentUser()) {
    const missing = server ? 'user' : 'cluster';
    throw new UsageError(`The context ${context} of ${kubeconfig} names a ${missing} that is not in the file. Add it.`);
  }
  namespace ??= config.getContextObject(context)?.namespace || 'default';
  return { choice: { kubeconfig, context, namespace, server }, credentials: createCredentialsProvider(config) };
}

export const createMissingHostError = (): UsageError =>
  new UsageError(
    'The kubernetes runtime needs to be told which cluster to run on. It never uses the current context.\n' +
      'Add --host-kubeconfig FILE, or set host.kubeconfig.',
  );
