import { formatHostPort } from '../spec/placement.ts';
import { getFirstHostIp } from '../support/ip.ts';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../support/names.ts';
import { getAuditPolicy } from './audit-policy.ts';
import type { BuildContext, SpecBuilder } from './builder.ts';
import { defineComponent, getKubernetesProgram } from './define.ts';
import { ETCD_SOCKET_NAME, getEtcdSocketUrl } from './etcd.ts';
import { APISERVER_CONFLICTS } from './flag-conflicts.ts';
import { type Flags, formatCommaList, formatPairList, getFlagValue, getUserFlag, renderFlags } from './flags.ts';
import { configureGatewayClient, HELM_AUDIT_RULES, hasGateway, reportsHelmReleases } from './gateway.ts';
import { getServingHosts, MASTERS_GROUP, selectCredentialFiles } from './identity.ts';
import { FRONT_PROXY_CLIENT, getEmulatedVersion, getFeatureGateFlags } from './kube-flags.ts';
import { getGoEnvironment, getPreset } from './presets.ts';
import { hasEtcdFeature, hasKubernetesFeature } from './versions.ts';

const SERVICE_NAMES = [
  'kubernetes',
  'kubernetes.default',
  'kubernetes.default.svc',
  'kubernetes.default.svc.cluster.local',
];

/**
 * Each of these post-start hooks sleeps for 1 s, then writes objects that a bootstrapped or restarted cluster already
 * has.
 */
const SLEEPING_HOOKS = ['rbac/bootstrap-roles', 'scheduling/bootstrap-system-priority-classes'];

/**
 * The apiserver verifies the client certificate's signature on every request (a tenth of its CPU) unless that
 * certificate is itself in the trust bundle. None of these is a CA.
 */
const HIGH_TRAFFIC_CLIENTS = ['admin', CONTROLLER_MANAGER, SCHEDULER, 'simulator'];

export const buildApiserverSpec: SpecBuilder = (context) => {
  const { name, placement, overrides, settings, version, etcdVersion } = context;
  const getPkiPath = (credential: string) => placement.getFilePath(`pki/${credential}`);
  const hasEtcd = settings.components.etcd?.enabled !== false;
  const { host, port } = placement.listen('https');
  const hosts = [
    ...SERVICE_NAMES,
    getFirstHostIp(settings.networking.serviceSubnet),
    placement.getHealthzShimRoute?.(name, 'https')?.dial.host ?? [],
    overrides.extraSANs ?? [],
  ].flat();
  const certificates = {
    [APISERVER]: { caName: 'ca', commonName: APISERVER, hosts: getServingHosts(context, hosts) },
    'apiserver-etcd-client': { caName: 'etcd-ca', commonName: 'kube-apiserver-etcd-client' },
    'apiserver-kubelet-client': {
      caName: 'ca',
      commonName: 'kube-apiserver-kubelet-client',
      groups: [MASTERS_GROUP] as string[],
    },
    [FRONT_PROXY_CLIENT]: { caName: 'front-proxy-ca', commonName: FRONT_PROXY_CLIENT },
  } as const;
  const auditPolicy = getAuditPolicy(context);
  if (reportsHelmReleases(context)) (auditPolicy as { rules: object[] } | undefined)?.rules.push(...HELM_AUDIT_RULES);
  const gateway = hasGateway(context) ? configureGatewayClient(context) : undefined;
  const isEtcdOld = hasEtcd && !hasEtcdFeature('watchProgress', etcdVersion);

  // The user's client CA is added to the cluster's, which every component authenticates with.
  const userClientCa = getUserFlag(overrides, 'client-ca-file');
  const isClientCaAdded =
    userClientCa && (settings.runtime === 'binary' || overrides.inputFiles?.includes(userClientCa));
  const extraArgs = { ...overrides.extraArgs, ...(isClientCaAdded && { 'client-ca-file': getPkiPath('clients.crt') }) };
  const adjustedContext = { ...context, overrides: { ...overrides, extraArgs } };

  return defineComponent(adjustedContext, {
    needs: hasEtcd ? ['etcd'] : [],
    startsWhen: 'running',
    program: getKubernetesProgram(context, APISERVER),
    conflicts: APISERVER_CONFLICTS,
    flags: {
      'bind-address': host,
      'secure-port': port,
      'insecure-port': hasKubernetesFeature('apiserverPlainPort', version) ? 0 : undefined,
      // No client uses the `kubernetes` Service. Without these flags the apiserver requires a default route.
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': getPkiPath('kube-apiserver.crt'),
      'tls-private-key-file': getPkiPath('kube-apiserver.key'),
      'client-ca-file': getPkiPath('clients.crt'),
      'authorization-mode': 'Node,RBAC',
      'allow-privileged': true,
      ...(hasEtcd && getEtcdFlags(context)),
      'service-cluster-ip-range': settings.networking.serviceSubnet,
      'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
      'service-account-key-file': getPkiPath('sa.pub'),
      'service-account-signing-key-file': getPkiPath('sa.key'),
      'kubelet-certificate-authority': getPkiPath('ca.crt'),
      'kubelet-client-certificate': getPkiPath('apiserver-kubelet-client.crt'),
      'kubelet-client-key': getPkiPath('apiserver-kubelet-client.key'),
      'kubelet-preferred-address-types': 'InternalDNS,InternalIP,Hostname',
      'proxy-client-cert-file': getPkiPath(`${FRONT_PROXY_CLIENT}.crt`),
      'proxy-client-key-file': getPkiPath(`${FRONT_PROXY_CLIENT}.key`),
      'requestheader-client-ca-file': getPkiPath('front-proxy-ca.crt'),
      'requestheader-allowed-names': FRONT_PROXY_CLIENT,
      'requestheader-username-headers': 'X-Remote-User',
      'requestheader-group-headers': 'X-Remote-Group',
      'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
      'runtime-config': formatPairList(overrides.runtimeConfig),
      'enable-admission-plugins': formatCommaList(overrides.enableAdmissionPlugins),
      'disable-admission-plugins': formatCommaList(overrides.disableAdmissionPlugins),
      // Standard output is readable on every runtime, and is size-limited.
      'audit-log-path': auditPolicy || getUserFlag(overrides, 'audit-policy-file') ? '-' : undefined,
      'audit-policy-file': auditPolicy ? placement.getFilePath('audit-policy.yaml') : undefined,
      ...gateway?.flags,
      ...getRequestLimitFlags(context),
      ...getFeatureGateFlags(context, isEtcdOld ? getOldEtcdGates(getEmulatedVersion(context)) : {}),
      v: overrides.logLevel,
    },
    env: { ...getGoEnvironment(context, 'apiserver'), ...gateway?.env },
    certificates,
    files: {
      ...selectCredentialFiles('ca.crt', 'etcd-ca.crt', 'front-proxy-ca.crt', 'sa.pub', 'sa.key'),
      ...selectCredentialFiles(...Object.keys(certificates).flatMap((each) => [`${each}.crt`, `${each}.key`])),
      ...gateway?.files,
      'pki/clients.crt': {
        credential: 'ca.crt',
        appendedPath: isClientCaAdded ? userClientCa : undefined,
        extraTrustedCertificates: HIGH_TRAFFIC_CLIENTS.map((each) => `${each}.crt`),
      },
      ...(typeof auditPolicy === 'object' && {
        'audit-policy.yaml': {
          text: JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', ...auditPolicy }),
        },
      }),
    },
    ports: { https: { defaultPort: 6443, audience: 'user' } },
    probe: { port: 'https', path: '/readyz', caName: 'ca' },
    earlyProbe: {
      port: 'https',
      path: `/readyz?${SLEEPING_HOOKS.map((hook) => `exclude=poststarthook/${hook}`).join('&')}`,
      caName: 'ca',
    },
    metrics: { port: 'https', path: '/metrics', caName: 'ca' },
  });
};

/** Uses etcd's socket unless the user's flags replace that listener, or set where or how the apiserver connects. */
function getEtcdFlags(context: BuildContext): Flags {
  const { placement, overrides, earlierSpecs, version } = context;
  const etcd = earlierSpecs.find(({ name }) => name === 'etcd');
  const canUseSocket =
    hasKubernetesFeature('relativeEtcdSocket', version) &&
    getFlagValue(etcd, 'listen-client-urls')?.endsWith(`unix://${ETCD_SOCKET_NAME}`) &&
    !renderFlags(overrides.extraArgs).some((arg) => /^--etcd-(servers|\w+file)/.test(arg));
  const socketUrl = canUseSocket && getEtcdSocketUrl(context);
  if (socketUrl) return { 'etcd-servers': socketUrl };
  return {
    'etcd-servers': `https://${formatHostPort(placement.getPeerAddress('etcd', 'client'))}`,
    'etcd-cafile': placement.getFilePath('pki/etcd-ca.crt'),
    'etcd-certfile': placement.getFilePath('pki/apiserver-etcd-client.crt'),
    'etcd-keyfile': placement.getFilePath('pki/apiserver-etcd-client.key'),
  };
}

/** Disables the features that hang on such an etcd. A streaming list is then rejected, and clients fall back to a list. */
const getOldEtcdGates = (version: string): Record<string, boolean> => ({
  ...(hasKubernetesFeature('watchListGate', version) && { WatchList: false }),
  ...(hasKubernetesFeature('sizeEstimateGate', version) && { SizeBasedListCostEstimate: false }),
});

function getRequestLimitFlags(context: BuildContext): Flags {
  if (getPreset(context).limitsRequests) return {};
  return {
    'enable-priority-and-fairness': hasKubernetesFeature('priorityAndFairness', context.version) ? false : undefined,
    'max-requests-inflight': 0,
    'max-mutating-requests-inflight': 0,
  };
}
