import { createCredentialsProvider, loadKubeconfig } from '../kubeconfig/credentials.ts';
import { UsageError } from '../support/errors.ts';
import type { ServeOptions } from './options.ts';
import type { AdmissionServer } from './server.ts';

/** Runs the admission server in this process. It returns once the apiserver calls its webhooks. */
export async function serveAdmission(options: ServeOptions): Promise<AdmissionServer> {
  const { startServer } = await import('./server.ts');
  return startServer(options, async (path) => {
    const config = await loadKubeconfig(path);
    const server = options.master ?? config.getCurrentCluster()?.server;
    if (!server) throw new UsageError('No cluster is chosen. Give --kubeconfig a file that has a current context.');
    return { server, credentials: createCredentialsProvider(config) };
  });
}
