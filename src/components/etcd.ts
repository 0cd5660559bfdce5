import { formatHostPort } from '../spec/placement.ts';
import { MIB } from '../support/units.ts';
import type { BuildContext, SpecBuilder } from './builder.ts';
import { defineComponent, OFFICIAL_REPOSITORY } from './define.ts';
import { ETCD_CONFLICTS } from './flag-conflicts.ts';
import { formatCommaList, formatPairList, getUserFlag } from './flags.ts';
import { getServingHosts, selectCredentialFiles } from './identity.ts';
import { getGoEnvironment, getPreset } from './presets.ts';
import { hasEtcdFeature } from './versions.ts';

/**
 * A single member never connects to this URL. It is stored with the data, so it must not depend on the assigned port.
 */
const MEMBER_URL = 'https://127.0.0.1:2380';

/** etcd 3.4 accepts only a socket path of the form HOST:PORT. */
export const ETCD_SOCKET_NAME = 'etcd:0';

/**
 * Returns the URL of etcd's Unix socket as the component of `context` sees it, if the cluster has one. It saves the
 * apiserver some 60 TLS handshakes at its start, and a quarter of etcd's CPU time.
 */
export function getEtcdSocketUrl(context: BuildContext): string | undefined {
  const path = getPreset(context).usesEtcdSocket && context.placement.getSocketPath?.('etcd', ETCD_SOCKET_NAME);
  return path ? `unix://${path}` : undefined;
}

export const buildEtcdSpec: SpecBuilder = (context) => {
  const { placement, overrides, releases, etcdVersion, ephemeral } = context;
  const tls = {
    'cert-file': placement.getFilePath('pki/etcd.crt'),
    'key-file': placement.getFilePath('pki/etcd.key'),
    'trusted-ca-file': placement.getFilePath('pki/etcd-ca.crt'),
    'client-cert-auth': true,
  };
  const memberName = getUserFlag(overrides, 'name') ?? 'kubeling';
  const spec = defineComponent(context, {
    needs: [],
    program: {
      name: 'etcd',
      version: etcdVersion,
      kind: 'other',
      repository: OFFICIAL_REPOSITORY,
      tag: `${releases.etcd}-0`,
    },
    conflicts: ETCD_CONFLICTS,
    flags: {
      name: memberName,
      'data-dir': `${placement.getDataDirectory()}/etcd`,
      'listen-client-urls': formatCommaList(
        [`https://${formatHostPort(placement.listen('client'))}`, getEtcdSocketUrl(context) ?? []].flat(),
      ),
      'advertise-client-urls': `https://${formatHostPort(placement.getPeerAddress('etcd', 'client'))}`,
      'listen-peer-urls': `https://${formatHostPort(placement.listen('peer'))}`,
      'initial-advertise-peer-urls': MEMBER_URL,
      'initial-cluster': `${memberName}=${MEMBER_URL}`,
      ...tls,
      ...Object.fromEntries(Object.entries(tls).map(([flag, value]) => [`peer-${flag}`, value])),
      // A single member has no peers to wait for in its first election. Shorter intervals would increase idle CPU.
      'heartbeat-interval': 25,
      'election-timeout': 125,
      // Bootstrap and reset write many keys in one transaction.
      'max-txn-ops': 2000,
      'snapshot-count': hasEtcdFeature('smallRaftLog', etcdVersion) ? undefined : 1000,
      'max-request-bytes': 10 * MIB,
      'quota-backend-bytes': 8192 * MIB,
      'unsafe-no-fsync': (ephemeral && hasEtcdFeature('unsafeNoFsync', etcdVersion)) || undefined,
      'log-level':
        overrides.logLevel === undefined
          ? undefined
          : overrides.logLevel >= 4
            ? 'debug'
            : overrides.logLevel
              ? 'info'
              : 'warn',
      'feature-gates': formatPairList(overrides.featureGates),
    },
    env: {
      ...getGoEnvironment(context, 'etcd'),
      ...(!hasEtcdFeature('arm64Support', etcdVersion) && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
    },
    certificates: { etcd: { caName: 'etcd-ca', commonName: 'etcd', hosts: getServingHosts(context) } },
    files: selectCredentialFiles('etcd-ca.crt', 'etcd.crt', 'etcd.key'),
    ports: { client: { defaultPort: 2379 }, peer: { defaultPort: 2380, audience: 'self' } },
    storesData: true,
    probe: { port: 'client', path: '/health', caName: 'etcd-ca' },
    metrics: { port: 'client', path: '/metrics', caName: 'etcd-ca' },
  });
  // etcd exits if a flag shadows an environment variable.
  const isInEnvironment = (arg: string) =>
    Object.hasOwn(spec.env, `ETCD_${arg.slice(2, arg.indexOf('=')).toUpperCase().replaceAll('-', '_')}`);
  return { ...spec, args: spec.args.filter((arg) => !isInEnvironment(arg)) };
};
