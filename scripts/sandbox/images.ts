// Builds images from binaries of this machine, laid out like the official ones, for an engine that has no registry.
import assert from 'node:assert/strict';
import { createHash, hash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import type { Artifact } from '../../src/spec/runtime.ts';
import { NODE_MAJOR_VERSION } from '../../src/support/node-version.ts';
import { ensurePackages } from './debian.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
export const cache = process.env.KUBELING_TEST_CACHE ?? join(root, '.cache');

interface ImageRecipe {
  reference: string;
  files: Record<string, string>;
  capabilities?: string;
  config?: object;
}

/** Runs the built command line on the tests' cache, for a cluster with these settings. */
export async function runKubeling(settings: object, args: string[]): Promise<string> {
  fs.mkdirSync(cache, { recursive: true });
  const directory = fs.mkdtempSync(join(cache, 'settings-'));
  try {
    const config = join(directory, 'cluster.yaml');
    fs.writeFileSync(config, JSON.stringify(settings));
    const options = { env: { KUBELING_CACHE: cache, KUBELING_HOME: directory } };
    return (await execa(process.execPath, [join(root, 'bin/kubeling.js'), ...args, '--config', config], options))
      .stdout;
  } finally {
    fs.rmSync(directory, { recursive: true });
  }
}

/** The programs of a cluster with these settings, by component. */
export async function listArtifacts(settings: object): Promise<Record<string, Required<Artifact>>> {
  const artifacts: { name: string }[] = JSON.parse(await runKubeling(settings, ['get', 'artifacts', '-o', 'json']));
  return Object.fromEntries(artifacts.map(({ name, ...artifact }) => [name, artifact as Required<Artifact>]));
}

/** The settings of a cluster that needs every image which the tests do. */
export const getFullClusterSettings = (runtime: string, kubeVersion: string): object => ({
  runtime,
  kubeVersion,
  prometheus: { enabled: true },
});

/** Returns the image archives for clusters of these versions, including Prometheus, under kubeling's default references. */
export async function buildClusterImages(kubeVersions = ['1.34.3']): Promise<string[]> {
  // The image gets this machine's Node, so a mismatch with the tag would hide what users see.
  assert.equal(Number.parseInt(process.versions.node, 10), NODE_MAJOR_VERSION, 'the major version of Node.js');
  await ensurePackages(['busybox-static', 'libcap2-bin']);
  const images = new Map<string, ImageRecipe>();
  for (const version of kubeVersions) {
    await runKubeling(getFullClusterSettings('binary', version), ['fetch']);
    const binaries = await listArtifacts(getFullClusterSettings('binary', version));
    const references = await listArtifacts(getFullClusterSettings('docker', binaries['kube-apiserver'].version));
    for (const [name, { location: reference }] of Object.entries(references)) {
      const binary = binaries[name].location;
      images.set(reference, { reference, ...getOfficialLayout(name, binary) });
    }
  }
  return Promise.all([...images.values()].map(buildImageArchive));
}

/** The properties of each official image that affect a launcher: its paths, entry point, user, volume and file capability. */
export function getOfficialLayout(component: string, binary: string): Omit<ImageRecipe, 'reference'> {
  const files = { [`/usr/local/bin/${component}`]: binary };
  if (component === 'etcd') return { files };
  if (component.startsWith('kube-')) {
    const capabilities = component === 'kube-apiserver' ? 'cap_net_bind_service=+ep' : undefined;
    return { files, capabilities, config: { Entrypoint: ['/go-runner'] } };
  }
  if (component === 'prometheus') {
    const Cmd = ['--config.file=/etc/prometheus/prometheus.yml'];
    const config = { User: '65534', Entrypoint: ['/bin/prometheus'], Cmd, Volumes: { '/prometheus': {} } };
    return { files: { '/bin/prometheus': binary }, config: { ...config, WorkingDir: '/prometheus' } };
  }
  return { files: { '/usr/local/bin/node': binary, '/bin/sh': '/bin/busybox' }, config: { Cmd: ['node'] } };
}

/**
 * The path of an archive for `docker load` or `ctr images import`, built once. `files` maps paths in the image to
 * executables of this machine, whose libraries are included. `config` is the image's, such as `{ Entrypoint: […] }`.
 */
export async function buildImageArchive({ reference, files, capabilities, config = {} }: ImageRecipe): Promise<string> {
  const stamps = Object.values(files).map((file) => [fs.statSync(file).size, fs.statSync(file).mtimeMs]);
  const recipe = JSON.stringify([reference, Object.keys(files), stamps, capabilities, config]);
  const archive = join(cache, 'test-images', `${reference.replace(/\W+/g, '-')}-${sha256(recipe).slice(0, 12)}.tar`);
  if (fs.existsSync(archive)) return archive;

  fs.mkdirSync(dirname(archive), { recursive: true });
  const work = fs.mkdtempSync(`${archive}-`);
  try {
    const layer = await buildLayer(work, files, capabilities);
    const image = {
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'], ...config },
      rootfs: { type: 'layers', diff_ids: [`sha256:${layer}`] },
    };
    const manifest = [{ Config: 'config.json', RepoTags: [reference], Layers: ['layer.tar'] }];
    fs.writeFileSync(join(work, 'config.json'), JSON.stringify(image));
    fs.writeFileSync(join(work, 'manifest.json'), JSON.stringify(manifest));
    await execa('tar', ['-cf', 'image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: work });
    fs.renameSync(join(work, 'image.tar'), archive);
    return archive;
  } finally {
    fs.rmSync(work, { recursive: true });
  }
}

/** Copies executables of this machine, given by their path in `rootfs`, together with their libraries. */
export async function copyExecutables(rootfs: string, files: ImageRecipe['files']): Promise<void> {
  // The shell's libraries include the loader, which ldd does not list for a static position-independent binary.
  const { stdout } = await execa('ldd', ['/bin/sh', ...Object.values(files)], { reject: false });
  const libraries = new Map(stdout.matchAll(/(\/\S+) \(0x/g).map(([, path]) => [path, path]));
  for (const [inside, source] of [...libraries, ...Object.entries(files)]) {
    fs.mkdirSync(dirname(join(rootfs, inside)), { recursive: true });
    fs.copyFileSync(source, join(rootfs, inside));
  }
}

/** Writes layer.tar in `work`, and returns its digest. */
async function buildLayer(work: string, files: ImageRecipe['files'], capabilities?: string): Promise<string> {
  const rootfs = join(work, 'rootfs');
  await copyExecutables(rootfs, files);
  fs.mkdirSync(join(rootfs, 'etc'), { recursive: true });
  fs.writeFileSync(join(rootfs, 'etc/nsswitch.conf'), 'hosts: files dns\n');
  await execa('chmod', ['-R', '755', rootfs]);
  await execa('mkdir', ['--mode=1777', join(rootfs, 'tmp')]);
  if (capabilities)
    for (const inside of Object.keys(files)) await execa('setcap', [capabilities, join(rootfs, inside)]);
  await execa('tar', ['--xattrs', '--xattrs-include=security.capability', '-cf', '../layer.tar', '.'], { cwd: rootfs });
  const digest = createHash('sha256');
  await pipeline(fs.createReadStream(join(work, 'layer.tar')), digest);
  return digest.digest('hex');
}

const sha256 = (text: string) => hash('sha256', text);
