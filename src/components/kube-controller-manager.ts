import { parseCidrList } from '../support/ip.ts';
import { APISERVER, CONTROLLER_MANAGER } from '../support/names.ts';
import { getNodeMaskSize, type Networking } from '../support/networks.ts';
import type { SpecBuilder } from './builder.ts';
import { defineComponent, getKubernetesProgram } from './define.ts';
import { CONTROLLER_MANAGER_CONFLICTS } from './flag-conflicts.ts';
import { formatCommaList, getUserFlag, parseBooleanFlag } from './flags.ts';
import { createApiIdentity, MASTERS_GROUP, selectCredentialFiles } from './identity.ts';
import { getFeatureGateFlags, getLeasePath, getServingFlags, isReplicated } from './kube-flags.ts';
import { getGoEnvironment, getPreset } from './presets.ts';
import { hasKubernetesFeature } from './versions.ts';

export const buildControllerManagerSpec: SpecBuilder = (context) => {
  const { name, placement, overrides, settings, version } = context;
  const preset = getPreset(context);
  const { clusterSigning = true } = overrides;
  // These flags also change the credentials, the start order or other flags.
  const getUserSwitch = (flag: string) => parseBooleanFlag(getUserFlag(overrides, flag));
  const serviceAccountCredentials =
    getUserSwitch('use-service-account-credentials') ??
    overrides.serviceAccountCredentials ??
    preset.serviceAccountCredentials;
  const allocatesNodeCidrs = getUserSwitch('allocate-node-cidrs') ?? overrides.allocateNodeCidrs;
  const electsLeader =
    getUserSwitch('leader-elect') ?? (isReplicated(context) || (overrides.leaderElection ?? preset.leaderElection));
  // Without per-controller service accounts, all controllers authenticate as this user.
  const groups = serviceAccountCredentials ? [] : [MASTERS_GROUP];
  // The apiserver's last post-start hook grants those accounts their roles, and leader election precedes the health
  // check.
  const canStartEarly = !serviceAccountCredentials && !electsLeader;
  // Go exempts only loopback's own addresses from a proxy.
  const hasProxy = Object.keys(overrides.env ?? {}).some((variable) => /^https_proxy$/i.test(variable));
  const shimRoute = canStartEarly && !hasProxy ? placement.getHealthzShimRoute?.(APISERVER, 'https') : undefined;
  const identity = createApiIdentity(context, {
    commonName: 'system:kube-controller-manager',
    groups,
    apiserver: shimRoute?.dial,
  });

  return defineComponent(context, {
    program: getKubernetesProgram(context, CONTROLLER_MANAGER),
    conflicts: CONTROLLER_MANAGER_CONFLICTS,
    flags: {
      kubeconfig: identity.kubeconfig,
      ...getServingFlags(context, identity),
      port: hasKubernetesFeature('controllerManagerPlainPort', version) ? 0 : undefined,
      'kube-api-qps': overrides.qps ?? preset.qps,
      'kube-api-burst': overrides.burst ?? preset.burst,
      'leader-elect': electsLeader,
      'leader-elect-resource-lock': electsLeader ? 'leases' : undefined,
      'use-service-account-credentials': serviceAccountCredentials,
      controllers: formatCommaList(overrides.controllers),
      'root-ca-file': identity.ca,
      'service-account-private-key-file': placement.getFilePath('pki/sa.key'),
      'cluster-signing-cert-file': clusterSigning ? identity.ca : '',
      'cluster-signing-key-file': clusterSigning ? placement.getFilePath('pki/ca.key') : '',
      ...(allocatesNodeCidrs && {
        'allocate-node-cidrs': true,
        'cluster-cidr': settings.networking.podSubnet,
        ...getMaskSizeFlags(settings.networking),
      }),
      // The controller-manager creates this directory, by default under /usr.
      'flex-volume-plugin-dir': placement.getFilePath('volume-plugins'),
      ...preset.controllerFlags,
      ...getFeatureGateFlags(context),
      v: overrides.logLevel,
    },
    env: getGoEnvironment(context, 'controllers'),
    startsWhen: canStartEarly ? 'waking' : 'ready',
    healthzShimAddress: shimRoute?.listen,
    certificates: identity.certificates,
    files: { ...identity.files, ...selectCredentialFiles('sa.key', ...(clusterSigning ? ['ca.key'] : [])) },
    ports: { https: { defaultPort: 10257 } },
    probe: { port: 'https', path: '/healthz', caName: 'ca' },
    metrics: { port: 'https', path: '/metrics', caName: 'ca' },
    cleanupPaths: electsLeader ? [getLeasePath(name)] : undefined,
  });
};

/** A dual-stack controller-manager rejects the flag that names no family. */
function getMaskSizeFlags(networking: Networking): Record<string, number> {
  const cidrs = parseCidrList(networking.podSubnet);
  return Object.fromEntries(
    cidrs.map(({ family }) => [
      `node-cidr-mask-size${cidrs.length > 1 ? `-${family.toLowerCase()}` : ''}`,
      getNodeMaskSize(networking, family),
    ]),
  );
}
