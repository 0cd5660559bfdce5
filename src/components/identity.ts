import type { CertificateRequest, FileSource } from '../spec/component.ts';
import { type Address, formatHostPort } from '../spec/placement.ts';
import { APISERVER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';

export const MASTERS_GROUP = 'system:masters';

/** Returns file sources that mount these files of the cluster's PKI under `pki/`. */
export const selectCredentialFiles = (...credentials: string[]): Record<string, FileSource> =>
  Object.fromEntries(credentials.map((credential) => [`pki/${credential}`, { credential }]));

/** Returns the SANs of a component's serving certificate. Clients verify the component name on every route. */
export const getServingHosts = ({ name, placement }: BuildContext, extraHosts: string[] = []): string[] => [
  ...new Set([name, ...placement.getHostnames(), ...extraHosts]),
];

/** One certificate with which a component both serves and calls the apiserver, and a kubeconfig for it. */
export function createApiIdentity(
  context: BuildContext,
  { commonName, groups, hosts, apiserver }: Omit<CertificateRequest, 'caName'> & { apiserver?: Address },
  credential = context.name,
) {
  const { name, placement } = context;
  const [cert, key, ca] = [
    placement.getFilePath(`pki/${credential}.crt`),
    placement.getFilePath(`pki/${credential}.key`),
    placement.getFilePath('pki/ca.crt'),
  ];
  const server = `https://${formatHostPort(apiserver ?? placement.getPeerAddress(APISERVER, 'https'))}`;
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority': ca } }],
    users: [{ name, user: { 'client-certificate': cert, 'client-key': key } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  const certificates: Record<string, CertificateRequest> = {
    [credential]: { caName: 'ca', commonName, groups, hosts: getServingHosts(context, hosts) },
  };
  const files: Record<string, FileSource> = {
    ...selectCredentialFiles('ca.crt', `${credential}.crt`, `${credential}.key`),
    kubeconfig: { text: JSON.stringify(kubeconfig) },
  };
  return { certificates, files, kubeconfig: placement.getFilePath('kubeconfig'), cert, key, ca };
}
