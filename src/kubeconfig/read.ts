import { readFileSync } from 'node:fs';
import type { Connection } from '../kube/http.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { decodeText } from '../support/user-file.ts';
import { findEntryByName, type Kubeconfig } from './format.ts';
import { parseKubeconfig } from './loading-rules.ts';

/** The connection of a kubeconfig's current context, whose user has a client certificate or a token. */
export function readConnection(path: string): Connection {
  try {
    return extractConnection(parseKubeconfig(decodeText(readFileSync(path), path), path));
  } catch (cause) {
    if (cause instanceof KubelingError) throw cause;
    throw new KubelingError(`Cannot use the kubeconfig ${path}: ${getErrorMessage(cause)}`);
  }
}

function extractConnection(config: Kubeconfig): Connection {
  const context = findEntryByName(config.contexts, config['current-context'])?.context;
  if (!context) throw new Error('it has no current context. Choose one with `kubectl config use-context`.');
  const cluster = findEntryByName(config.clusters, context.cluster)?.cluster;
  if (!cluster?.server) throw new Error(`it has no server for the cluster "${context.cluster}".`);
  const user = findEntryByName(config.users, context.user)?.user ?? {};
  if (user.exec || user['auth-provider']) {
    throw new Error('its user authenticates with a plugin. Use one with a client certificate or a token.');
  }
  const readOptionalFile = (name: string | undefined) => (name ? readFileSync(name, 'utf8') : undefined);
  const readPem = (entry: typeof user, field: string) => {
    const data = entry[`${field}-data`];
    return data ? Buffer.from(data, 'base64').toString() : readOptionalFile(entry[field]);
  };
  return {
    server: cluster.server,
    serverName: cluster['tls-server-name'],
    ca: readPem(cluster, 'certificate-authority'),
    cert: readPem(user, 'client-certificate'),
    key: readPem(user, 'client-key'),
    token: user.token || readOptionalFile(user.tokenFile)?.trim(),
  };
}
