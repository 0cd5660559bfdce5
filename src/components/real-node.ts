// A real node: one privileged container, which node/node.sh runs.
import type { ComponentSpec, Port } from '../spec/component.ts';
import { formatHostPort } from '../spec/placement.ts';
import { UsageError } from '../support/errors.ts';
import { formatIp, getFirstHostIp, parseCidrList } from '../support/ip.ts';
import { APISERVER } from '../support/names.ts';
import { type Networking, selectNetwork } from '../support/networks.ts';
import { REAL_LABEL } from '../support/real-nodes.ts';
import { GROUP_LABEL, type NodeGroup, SIMULATE_LABEL, ZONE_LABEL } from '../support/simulation.ts';
import type { BuildContext, SpecBuilder } from './builder.ts';
import { createApiIdentity } from './identity.ts';
import { getMinorVersion } from './versions.ts';

/** By minor version. Each was the default of kind: pkg/apis/config/defaults/image.go in its history. */
export const NODE_IMAGES: Record<number, string> = {
  29: 'v1.29.2@sha256:51a1434a5397193442f0be2a297b488b6c919ce8a3931be0ce822606ea5ca245',
  30: 'v1.30.0@sha256:047357ac0cfea04663786a612ba1eaba9702bef25227a794b52890dd8bcd692e',
  31: 'v1.31.2@sha256:18fbefc20a7113353c7b75b5c869d7145a6abd6269154825872dc59c1329912e',
  32: 'v1.32.2@sha256:f226345927d7e348497136874b6d207e0b32cc52154ad8323129352923a3142f',
  33: 'v1.33.1@sha256:050072256b9a903bd914c0b2866828150cb229cea0efe5892e2b644d5dd3b34f',
  34: 'v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48',
  35: 'v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f',
  36: 'v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5',
  37: 'v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5',
};

/** kube-proxy, CoreDNS and the volume watcher run as this user. */
export const AGENT_USER = 'kubeling:node-agent';

/** The tenth address of the service subnet, as kubeadm chooses it. */
export const getDnsIp = ({ serviceSubnet }: Networking): string =>
  formatIp(parseCidrList(serviceSubnet)[0].first + 10n);

function resolveNodeImage({ settings, releases }: BuildContext): string {
  if (settings.nodeImage) return settings.nodeImage;
  const tag = NODE_IMAGES[getMinorVersion(releases.kubernetes)];
  if (tag) return `${settings.imageRepository?.replace(/\/$/, '') ?? 'docker.io/kindest'}/node:${tag}`;
  const minors = Object.keys(NODE_IMAGES);
  throw new UsageError(
    `kubeling has no node image for Kubernetes ${releases.kubernetes}. Choose 1.${minors[0]} to 1.${minors.at(-1)}, or set nodeImage.`,
  );
}

const buildKubeletConfig = ({ placement, settings }: BuildContext, group: NodeGroup): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: { x509: { clientCAFile: placement.getFilePath('pki/ca.crt') } },
  // It names the container's address, which is known only once the container runs.
  tlsCertFile: '/run/kubeling/serving.pem',
  tlsPrivateKeyFile: '/run/kubeling/serving.pem',
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  clusterDomain: 'cluster.local',
  clusterDNS: [getDnsIp(settings.networking)],
  resolvConf: placement.getFilePath('resolv.conf'),
  cgroupDriver: 'cgroupfs',
  failCgroupV1: false,
  failSwapOn: false,
  oomScoreAdj: 0,
  // The disk is the machine's, and a loaded image that is collected cannot be pulled again.
  evictionHard: { 'memory.available': '1Mi' },
  imageGCHighThresholdPercent: 100,
  // kube-proxy writes the same rules, and every reset would wait for these.
  makeIPTablesUtilChains: false,
  serializeImagePulls: false,
  kubeAPIQPS: 500,
  kubeAPIBurst: 1000,
  maxPods: group.pods,
  systemReserved: group.reserved,
  featureGates: settings.featureGates,
});

const buildProxyConfig = ({ name, placement, settings }: BuildContext): object => ({
  apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
  kind: 'KubeProxyConfiguration',
  clientConnection: { kubeconfig: placement.getFilePath('agent.kubeconfig') },
  hostnameOverride: name,
  mode: 'iptables',
  clusterCIDR: settings.networking.podSubnet,
  iptables: { minSyncPeriod: '100ms' },
  // Zero leaves the machine's own values.
  conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
  oomScoreAdj: 0,
  featureGates: settings.featureGates,
});

/** It has no cache, which would answer with a Service of the previous test. */
const buildCorefile = ({ name, placement, settings }: BuildContext): string => `.:53 {
  bind ${getDnsIp(settings.networking)}
  errors
  ready 127.0.0.1:10257
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig ${placement.getFilePath('agent.kubeconfig')} ${name}
    pods insecure
    fallthrough in-addr.arpa ip6.arpa
  }
  forward . /etc/resolv.conf
}
`;

function buildRealNodeSpec(context: BuildContext, group: NodeGroup, index: number): ComponentSpec {
  const { name, placement, settings } = context;
  const { networking } = settings;
  const kubelet = createApiIdentity(
    context,
    { commonName: `system:node:${name}`, groups: ['system:nodes'] },
    `${name}.kubelet`,
  );
  const agent = createApiIdentity(context, { commonName: AGENT_USER }, `${name}.agent`);
  const zone = group.zones[index % group.zones.length];
  const ports = (index === 0 ? (group.ports ?? []) : []).map(({ nodePort, hostPort }): [string, Port] => [
    String(nodePort),
    { defaultPort: nodePort, requested: hostPort, audience: 'user' },
  ]);
  return {
    name,
    // The routes to the node are in the simulator's network namespace, and go with it.
    needs: [APISERVER, 'simulator'],
    startsWhen: 'running',
    program: { name: 'kubelet', image: resolveNodeImage(context), command: 'bash' },
    args: [placement.getFilePath('node.sh'), 'boot'],
    env: {
      NODE_NAME: name,
      POD_SUBNET: networking.podSubnet,
      DNS_IP: getDnsIp(networking),
      API_SERVICE_IP: getFirstHostIp(networking.serviceSubnet),
      API_ENDPOINT_IP: getFirstHostIp(selectNetwork('nodes', 'IPv4', networking).text),
      APISERVER_URL: `https://${formatHostPort(placement.getPeerAddress(APISERVER, 'https'))}`,
    },
    certificates: { ...kubelet.certificates, ...agent.certificates },
    files: {
      ...agent.files,
      'agent.kubeconfig': agent.files.kubeconfig as ComponentSpec['files'][string],
      ...kubelet.files,
      'node.sh': { bundle: 'node.sh' },
      'kubelet.json': { text: JSON.stringify(buildKubeletConfig(context, group)) },
      'kube-proxy.json': { text: JSON.stringify(buildProxyConfig(context)) },
      Corefile: { text: buildCorefile(context) },
      'resolv.conf': { text: `nameserver ${getDnsIp(networking)}\n` },
    },
    ports: Object.fromEntries(ports),
    storesData: true,
    node: {
      group: group.name,
      labels: {
        ...group.labels,
        ...(zone && { [ZONE_LABEL]: zone }),
        [GROUP_LABEL]: group.name,
        [REAL_LABEL]: 'true',
        [SIMULATE_LABEL]: 'false',
      },
      taints: group.taints,
    },
  };
}

/** `counts` replaces the configured size of each group, by name. A group that it lacks has no node. */
export const listRealNodeBuilders = (groups: NodeGroup[], counts?: Map<string, number>): [string, SpecBuilder][] =>
  groups
    .filter(({ real }) => real)
    .flatMap((group) =>
      Array.from(
        { length: counts ? (counts.get(group.name) ?? 0) : group.count },
        (_, index): [string, SpecBuilder] => [
          `${group.name}-${index}`,
          (context) => buildRealNodeSpec(context, group, index),
        ],
      ),
    );
