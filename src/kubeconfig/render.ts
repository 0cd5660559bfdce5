/** A cluster and one identity in it. Certificates and keys are PEM text. */
export interface ClusterAccess {
  /** The name of the cluster, user and context entries. */
  name: string;
  server: string;
  ca: string;
  cert?: string;
  key?: string;
  token?: string;
  namespace?: string;
  /** The cluster's state directory. It identifies the owner of an entry in the user's kubeconfig. */
  directory?: string;
}

export const toBase64 = (text: string): string => Buffer.from(text).toString('base64');

/** The entry for each of a kubeconfig's three lists. */
export function buildEntries({ name, server, ca, cert, key, token, namespace }: ClusterAccess) {
  const user = {
    ...(cert && { 'client-certificate-data': toBase64(cert) }),
    ...(key && { 'client-key-data': toBase64(key) }),
    ...(token && { token }),
  };
  return {
    clusters: { name, cluster: { server, 'certificate-authority-data': toBase64(ca) } },
    contexts: { name, context: { cluster: name, user: name, ...(namespace && { namespace }) } },
    users: { name, user },
  };
}

/** A whole kubeconfig. It is JSON, which every client reads and which needs no YAML library. */
export function renderKubeconfig(access: ClusterAccess): string {
  const { clusters, contexts, users } = buildEntries(access);
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': access.name,
    clusters: [clusters],
    contexts: [contexts],
    users: [users],
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}
