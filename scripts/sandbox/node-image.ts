// A stand-in for kind's node image, from this machine's Debian packages and conda-forge. It has the paths that
// src/node/node.sh relies on, and the same preloaded images.
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { installCondaPackages } from '../../test/support/conda.ts';
import { ensurePackages } from './debian.ts';
import { installNode, KUBE_VERSION } from './host-node.ts';
import { buildImageArchive, cache, copyExecutables } from './images.ts';

export const PAUSE_IMAGE = 'registry.k8s.io/pause:3.10';
export const KUBELET_DIRECTORY = join(cache, `test-kubelet-${KUBE_VERSION}`);

/** Each is in a package that kind's Dockerfile installs, or in Debian's base. */
const PROGRAMS = [
  ...['bash', 'sh', 'cat', 'cp', 'cut', 'du', 'env', 'find', 'grep', 'ln', 'ls', 'mkdir', 'mkfifo', 'mv', 'nice', 'rm'],
  ...['sed', 'sleep', 'sort', 'touch', 'tr', 'flock', 'setsid', 'mount', 'umount', 'nsenter', 'losetup'],
  ...['ip', 'curl', 'conntrack'],
];

async function listFiles(): Promise<Record<string, string>> {
  const { stdout: paths } = await execa('which', PROGRAMS, { lines: true, env: { PATH: '/usr/sbin:/usr/bin' } });
  const mapPaths = (sources: string[], getTarget = (path: string) => path) =>
    sources.map((source) => [getTarget(source), source]);
  return Object.fromEntries([
    ...mapPaths([...paths, ...fs.globSync('/usr/sbin/xtables-*-multi'), ...fs.globSync('/usr/lib/*/xtables/*.so')]),
    ...['containerd', 'ctr', 'containerd-shim-runc-v2'].map((name) => [`/usr/local/bin/${name}`, `/usr/bin/${name}`]),
    ...['host-local', 'loopback', 'ptp', 'portmap'].map((name) => [`/opt/cni/bin/${name}`, `/usr/lib/cni/${name}`]),
    ['/usr/local/sbin/runc', '/usr/sbin/runc'],
    ['/usr/bin/kubelet', join(KUBELET_DIRECTORY, 'kubelet')],
  ]);
}

/** Downloads what the image is made of, and returns the path of CoreDNS. A sandbox has no network, so call it before. */
export async function installNodeImageInputs(): Promise<string> {
  await installNode();
  await ensurePackages(['curl', 'iproute2', 'tini']);
  return join(await installCondaPackages('coredns', ['--no-deps', 'coredns'], cache), 'coredns');
}

function buildPreloadedArchives(coredns: string): Promise<string[]> {
  return Promise.all([
    buildImageArchive({
      reference: PAUSE_IMAGE,
      files: { '/bin/busybox': '/bin/busybox', '/bin/tini': '/usr/bin/tini' },
      config: { Entrypoint: ['/bin/tini', '--', '/bin/busybox', 'sleep', '1000d'] },
    }),
    buildImageArchive({
      reference: `registry.k8s.io/kube-proxy:v${KUBE_VERSION}`,
      files: { '/usr/local/bin/kube-proxy': join(KUBELET_DIRECTORY, 'kube-proxy') },
    }),
    buildImageArchive({ reference: 'registry.k8s.io/coredns/coredns:v1.8.4', files: { '/coredns': coredns } }),
  ]);
}

/** As kind's build does: the content is stored, and is unpacked on first use. */
async function preloadImages(rootfs: string, work: string, archives: string[]): Promise<void> {
  const address = join(work, 'c.sock');
  const config = join(work, 'containerd.toml');
  fs.writeFileSync(
    config,
    'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n',
  );
  const directories = ['--root', join(rootfs, 'var/lib/containerd'), '--state', join(work, 'state')];
  const daemon = execa('containerd', ['--config', config, '--address', address, ...directories], { reject: false });
  try {
    while (!fs.existsSync(address)) {
      if (daemon.nodeChildProcess.exitCode !== null) throw new Error(`containerd exited:\n${(await daemon).stderr}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    for (const archive of archives)
      await execa('ctr', ['--address', address, '--namespace', 'k8s.io', 'images', 'import', '--no-unpack', archive]);
  } finally {
    daemon.kill();
    await daemon;
  }
}

export interface NodeImageExtras {
  /** Further executables of this machine, by their path in the image. */
  files?: Record<string, string>;
  archives?: string[];
}

/** Builds the image in the selected engine, unless it has it, and returns its reference. */
export async function ensureNodeImage(extras: NodeImageExtras = {}): Promise<string> {
  const coredns = await installNodeImageInputs();
  const files = { ...(await listFiles()), ...extras.files };
  const archives = [...(await buildPreloadedArchives(coredns)), ...(extras.archives ?? [])];
  const reference = `localhost/kubeling-test-node:${hash('sha256', JSON.stringify([files, archives])).slice(0, 12)}`;
  const isBuilt = async () => !(await execa('docker', ['image', 'inspect', reference], { reject: false })).failed;
  if (await isBuilt()) return reference;

  using work = fs.mkdtempDisposableSync('/tmp/kubeling-node-');
  const rootfs = join(work.path, 'rootfs');
  for (const directory of ['usr/bin', 'usr/sbin', 'usr/lib', 'usr/lib64', 'etc/containerd', 'mnt', 'var/log'])
    fs.mkdirSync(join(rootfs, directory), { recursive: true });
  for (const name of ['bin', 'sbin', 'lib', 'lib64']) fs.symlinkSync(`usr/${name}`, join(rootfs, name));
  fs.symlinkSync('../run', join(rootfs, 'var/run'));
  await copyExecutables(rootfs, files);
  for (const mode of ['nft', 'legacy']) {
    for (const suffix of ['', '-save'])
      fs.symlinkSync(`xtables-${mode}-multi`, join(rootfs, `usr/sbin/iptables-${mode}${suffix}`));
  }
  fs.writeFileSync(join(rootfs, 'etc/containerd/config.toml'), `  sandbox_image = "${PAUSE_IMAGE}"\n`);
  fs.writeFileSync(join(rootfs, 'etc/passwd'), 'root:x:0:0::/root:/bin/bash\n');
  fs.writeFileSync(join(rootfs, 'etc/os-release'), 'PRETTY_NAME="Test node"\n');
  await preloadImages(rootfs, work.path, archives);
  const { stdout: id } = await execa('tar', ['-c', '.'], { cwd: rootfs, buffer: false }).pipe('docker', [
    'import',
    '-',
  ]);
  // Another test file may have built it meanwhile, and the tag must not move under that file's cluster.
  await execa('docker', (await isBuilt()) ? ['rmi', id] : ['tag', id, reference]);
  return reference;
}
