// The host cluster's one node: containerd, a kubelet and kube-proxy.

import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { ensurePackages } from './debian.ts';
import { buildImageArchive, cache } from './images.ts';
import type { Sandbox } from './namespace.ts';

export const KUBE_VERSION = '1.34.3';
export const NODE = { name: 'host', address: '10.88.0.1', podSubnet: '10.88.0.0/24' };

/** On in the host's control plane and kubelet, so that the simulator can be compared with them. */
export const FEATURE_GATES = { ContainerRestartRules: true };

const PAUSE = 'registry.k8s.io/pause:test';
const SOCKET = '/run/containerd/containerd.sock';
const binaryDirectory = join(cache, `test-kubelet-${KUBE_VERSION}`);

/** The kubelet sets these for the whole machine unless they already have these values. */
const KUBELET_SYSCTLS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

export async function findKubeletProblem(): Promise<string | undefined> {
  if (process.arch !== 'x64') return 'conda-forge has a kubelet for x86-64 only';
  if (existsSync(binaryDirectory)) return;
  const { failed } = await execa('micromamba', ['--version'], { reject: false });
  return failed ? 'micromamba, which fetches the kubelet, is not installed' : undefined;
}

export async function installNode(): Promise<void> {
  const network = ['iptables', 'conntrack', 'containernetworking-plugins'];
  await ensurePackages(['containerd', 'runc', 'openssl', 'busybox-static', ...network]);
  if (existsSync(binaryDirectory)) return;
  mkdirSync(cache, { recursive: true });
  const stagingDirectory = mkdtempSync(`${binaryDirectory}-`);
  try {
    const from = ['--override-channels', '--channel', 'conda-forge', '--no-deps', `kubernetes-node=${KUBE_VERSION}`];
    await execa('micromamba', ['create', '--yes', '--prefix', join(stagingDirectory, 'env'), ...from], {
      stdin: 'ignore',
    });
    renameSync(join(stagingDirectory, 'env/bin'), binaryDirectory);
  } finally {
    rmSync(stagingDirectory, { recursive: true });
  }
}

export function writeSandboxFile({ directory }: Sandbox, name: string, content: string | object): string {
  writeFileSync(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content));
  return join(directory, name);
}

/** The kubelet's self-signed certificate, which the host's apiserver is told to trust. */
export async function createKubeletCertificate({ directory }: Sandbox): Promise<{ cert: string; key: string }> {
  const [cert, key] = [join(directory, 'kubelet.crt'), join(directory, 'kubelet.key')];
  await execa('openssl', [
    ...['req', '-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-subj', '/CN=kubelet'],
    ...['-addext', `subjectAltName=IP:${NODE.address}`, '-out', cert, '-keyout', key],
  ]);
  return { cert, key };
}

/** Creates the node's bridge and cgroup, and masks the paths and sysctls that the kubelet writes. */
export async function prepareNode(sandbox: Sandbox): Promise<void> {
  const script = `
    ip link add cni0 address 02:00:00:00:00:01 type bridge
    ip address add ${NODE.address}/24 dev cni0
    ip link set cni0 up
    ip route add default dev cni0
    mount -t tmpfs tmpfs /var/lib
    mount -t tmpfs tmpfs /var/log
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
      mkdir /sys/fs/cgroup/$1
    else
      for hierarchy in /sys/fs/cgroup/*/; do mkdir -p $hierarchy$1; done
    fi`;
  await sandbox.run('sh', ['-ec', script, 'sh', sandbox.cgroup]);
  for (const [name, value] of Object.entries(KUBELET_SYSCTLS)) {
    const mask = writeSandboxFile(sandbox, name.replaceAll('/', '.'), `${value}\n`);
    await sandbox.run('mount', ['--bind', mask, `/proc/sys/${name}`]);
  }
}

export async function startContainerd(sandbox: Sandbox, archives: string[]): Promise<void> {
  const { directory } = sandbox;
  mkdirSync(join(directory, 'cni'));
  const ipam = { type: 'host-local', subnet: NODE.podSubnet, routes: [{ dst: '0.0.0.0/0' }] };
  const bridge = { type: 'bridge', bridge: 'cni0', isGateway: true, hairpinMode: true, ipam };
  writeSandboxFile(sandbox, 'cni/pods.conflist', { cniVersion: '0.4.0', name: 'pods', plugins: [bridge] });
  const config = `
    version = 2
    root = "${directory}/containerd"
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${PAUSE}"
    restrict_oom_score_adj = true
    disable_apparmor = true
    cni = { bin_dir = "/usr/lib/cni", conf_dir = "${directory}/cni" }`;
  const ctr = (...args: string[]) => sandbox.run('ctr', ['--address', SOCKET, '--namespace', 'k8s.io', ...args]);
  await sandbox.daemon('containerd', 'containerd', ['--config', writeSandboxFile(sandbox, 'containerd.toml', config)], {
    ready: () => ctr('version'),
  });
  const pause = await buildImageArchive({
    reference: PAUSE,
    files: { '/bin/busybox': '/bin/busybox', '/bin/tini': '/usr/bin/tini' },
    config: { Entrypoint: ['/bin/tini', '--', '/bin/busybox', 'sleep', '1000d'] },
  });
  await Promise.all([pause, ...archives].map((archive) => ctr('images', 'import', archive)));
}

interface KubeletOptions {
  kubeconfig: string;
  ca: string;
  certificate: { cert: string; key: string };
  kubectl(args: string[]): Promise<unknown>;
}

export async function startKubelet(
  sandbox: Sandbox,
  { kubeconfig, ca, certificate, kubectl }: KubeletOptions,
): Promise<void> {
  const config = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${SOCKET}`,
    authentication: { x509: { clientCAFile: ca } },
    tlsCertFile: certificate.cert,
    tlsPrivateKeyFile: certificate.key,
    cgroupDriver: 'cgroupfs',
    cgroupRoot: `/${sandbox.cgroup}`,
    failCgroupV1: false,
    failSwapOn: false,
    // As on cgroup v1, so that a test of OOMKilled has the same result on both versions.
    singleProcessOOMKill: true,
    oomScoreAdj: 0,
    resolvConf: '',
    volumePluginDir: join(sandbox.directory, 'volume-plugins'),
    // The disk is shared with the machine, and a garbage-collected image could not be pulled again.
    evictionHard: { 'memory.available': '1Mi' },
    imageGCHighThresholdPercent: 100,
    nodeStatusUpdateFrequency: '2s',
    featureGates: FEATURE_GATES,
    maxPods: 200,
  };
  const common = ['--kubeconfig', kubeconfig, '--hostname-override', NODE.name];
  const own = ['--config', writeSandboxFile(sandbox, 'kubelet.json', config), '--node-ip', NODE.address];
  await sandbox.daemon('kubelet', join(binaryDirectory, 'kubelet'), [...common, ...own], {
    ready: () => kubectl(['wait', `node/${NODE.name}`, '--for=condition=Ready', '--timeout=5s']),
  });
  const proxy = ['--conntrack-max-per-core=0', '--oom-score-adj=0'];
  await sandbox.daemon('kube-proxy', join(binaryDirectory, 'kube-proxy'), [...common, ...proxy], {
    ready: () => sandbox.run('iptables', ['--table', 'nat', '--list', 'KUBE-NODEPORTS']),
  });
}
