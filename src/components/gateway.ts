// The apiserver's side of the gateway, which the simulator hosts.
import type { FileSource } from '../spec/component.ts';
import { formatHostPort } from '../spec/placement.ts';
import { APISERVER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';
import type { Flags } from './flags.ts';
import { MASTERS_GROUP } from './identity.ts';
import { hasKubernetesFeature } from './versions.ts';

const SYSTEM_ROOTS_DIRECTORY = 'system-roots';

export const hasGateway = ({ settings: { components }, kubeVersion }: BuildContext): boolean =>
  components.simulator?.enabled !== false &&
  hasKubernetesFeature('egressSelector', kubeVersion) &&
  !Object.keys(components[APISERVER]?.extraArgs ?? {}).some((flag) => /^-*egress-selector-config-file$/.test(flag));

/** The audit rule for Helm's lookup of a release. `offerToRelease` in simulator/registration.ts says why. */
export const HELM_AUDIT_RULES = [
  // These list Secrets before the simulator's container exists. A lookup of its name would go to the machine's DNS
  // server, and if that is silent, delay every connection to the gateway by seconds.
  { level: 'None', users: ['system:apiserver', 'system:kube-controller-manager'] },
  {
    level: 'Metadata',
    userGroups: [MASTERS_GROUP],
    verbs: ['list'],
    resources: [{ group: '', resources: ['secrets'] }],
  },
];

/** The user's own audit settings are left as they are. */
export const reportsHelmReleases = (context: BuildContext): boolean =>
  hasGateway(context) &&
  !context.overrides.auditPolicy &&
  !Object.keys(context.overrides.extraArgs ?? {}).some((flag) => /^-*audit-/.test(flag));

/** Returns what the apiserver's spec needs to send its calls to Services, pods and kubelets through the gateway. */
export function configureGatewayClient(context: BuildContext): {
  flags: Flags;
  env: Record<string, string>;
  files: Record<string, FileSource>;
} {
  const { placement } = context;
  const url = `https://${formatHostPort(placement.getPeerAddress('simulator', 'https'))}`;
  const caBundle = placement.getFilePath('pki/ca.crt');
  const clientCert = placement.getFilePath('pki/apiserver-kubelet-client.crt');
  const clientKey = placement.getFilePath('pki/apiserver-kubelet-client.key');
  const transport = { tcp: { url, tlsConfig: { caBundle, clientCert, clientKey } } };
  const egressConfig = {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport } }],
  };
  const auditKubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'simulator', cluster: { server: `${url}/audit`, 'certificate-authority': caBundle } }],
    users: [{ name: APISERVER, user: { 'client-certificate': clientCert, 'client-key': clientKey } }],
    contexts: [{ name: 'audit', context: { cluster: 'simulator', user: APISERVER } }],
    'current-context': 'audit',
  };
  const reportsAudit = reportsHelmReleases(context);
  return {
    flags: {
      'egress-selector-config-file': placement.getFilePath('egress.json'),
      'kubelet-certificate-authority': placement.getFilePath('pki/kubelets.crt'),
      // The apiserver does not proxy to a node at a loopback address, which InternalDNS may be.
      'kubelet-preferred-address-types': 'InternalIP,InternalDNS,Hostname',
      ...(reportsAudit && {
        'audit-webhook-config-file': placement.getFilePath('audit.kubeconfig'),
        'audit-webhook-batch-max-wait': '50ms',
        'audit-webhook-batch-throttle-enable': false,
      }),
    },
    // For webhooks and APIServices without a CA bundle. Go still reads the system's bundle file.
    env: { SSL_CERT_DIR: placement.getFilePath(SYSTEM_ROOTS_DIRECTORY) },
    files: {
      'egress.json': { text: JSON.stringify(egressConfig) },
      'pki/kubelets.crt': { credential: 'ca.crt', extraTrustedCertificates: ['gateway-ca.crt'] },
      [`${SYSTEM_ROOTS_DIRECTORY}/gateway-ca.crt`]: { credential: 'gateway-ca.crt' },
      ...(reportsAudit && { 'audit.kubeconfig': { text: JSON.stringify(auditKubeconfig) } }),
    },
  };
}
