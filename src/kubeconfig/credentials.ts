// Credentials for an external kubeconfig, whose user may authenticate with an exec plugin, OIDC or a proxy.
// @kubernetes/client-node supports all of these, and is slow to import.
import { existsSync } from 'node:fs';
import { Agent } from 'node:http';
import type { Agent as HttpsAgent, RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { getErrorMessage, indentLines, KubelingError } from '../support/errors.ts';
import type { UserEntry } from './format.ts';

/** How long credentials are cached: tokens expire, and files are rotated. */
const CREDENTIALS_TTL_MS = 30_000;

export type CredentialsProvider = () => Promise<RequestOptions>;

const SERVICE_ACCOUNT_TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** With no path: KUBECONFIG, or else ~/.kube/config. If those are empty, the service account of the enclosing pod. */
export async function loadKubeconfig(path?: string): Promise<KubeConfig> {
  const [{ KubeConfig }, { readMergedKubeconfig }] = await Promise.all([
    import('@kubernetes/client-node/dist/config.js'),
    import('./loading-rules.ts'),
  ]);
  const merged = await readMergedKubeconfig(path);
  const config = new KubeConfig();
  const isEmpty = !merged['current-context'] && !merged.clusters?.length;
  if (!path && isEmpty && process.env.KUBERNETES_SERVICE_HOST && existsSync(SERVICE_ACCOUNT_TOKEN_PATH)) {
    config.loadFromCluster();
    return config;
  }
  // As in kubectl, an invalid entry does not affect the others.
  config.loadFromString(JSON.stringify({ ...merged, users: merged.users?.map(convertTokenFile) }), {
    onInvalidEntry: 'filter',
  });
  return config;
}

/** client-node ignores the `tokenFile` field, and reads such a file only through an auth provider. */
function convertTokenFile({ name, user }: UserEntry): object {
  const authProvider = user?.tokenFile && { name: 'tokenFile', config: { tokenFile: user.tokenFile } };
  return { name, user: { ...(authProvider && { 'auth-provider': authProvider }), ...user } };
}

/** Returns the `credentials` option of `HttpClient` for the current context. */
export function createCredentialsProvider(config: KubeConfig): CredentialsProvider {
  let current: Promise<RequestOptions> | undefined;
  let readAt = 0;
  const read = async () => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options).catch((cause) => {
      current = undefined;
      throw new KubelingError(
        `Cannot get credentials for the context ${config.currentContext}.\n${indentLines(getErrorMessage(cause).trim())}\n` +
          'Check that kubectl works with that context.',
        { cause },
      );
    });
    const { agent, ca, cert, key } = options;
    if (agent instanceof Agent) {
      // client-node caches the agent with its first TLS options, and those take precedence over a request's.
      const tlsOptions = { ...(agent as HttpsAgent).options, ca, cert, key };
      Object.assign(agent, { keepAlive: true, options: tlsOptions });
    }
    return options;
  };
  return () => {
    if (!current || Date.now() - readAt > CREDENTIALS_TTL_MS) [current, readAt] = [read(), Date.now()];
    return current;
  };
}
