// Real nodes against kubeadm, on the same node image. It needs an engine: node scripts/with-docker.ts npm run bench -- real-nodes
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { parseQuantity } from '../../src/support/units.ts';
import { createUniqueName, projectRoot } from '../../test/support/kubeling.ts';
import { deployment } from '../../test/support/objects.ts';
import { KUBE_VERSION } from '../sandbox/host-node.ts';
import { buildImageArchive, cache, getOfficialLayout, listArtifacts } from '../sandbox/images.ts';
import { ensureNodeImage, KUBELET_DIRECTORY, PAUSE_IMAGE } from '../sandbox/node-image.ts';
import { type Figures, measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';

const MAX_ROUNDS = 3;
const IDLE_MS = 5000;
const WAIT = { timeout: 120_000 };
const containers = [{ name: 'main', image: PAUSE_IMAGE }];

/** As kind's does, the image has kubeadm, kubectl and the images of the control plane. */
async function buildFullNodeImage(): Promise<string> {
  const { simulator: _, ...binaries } = await listArtifacts({ runtime: 'binary', kubeVersion: KUBE_VERSION });
  const archives = await Promise.all(
    Object.entries(binaries).map(([name, { location, version }]) => {
      const tag = name === 'etcd' ? `${version}-0` : `v${version}`;
      return buildImageArchive({ reference: `registry.k8s.io/${name}:${tag}`, ...getOfficialLayout(name, location) });
    }),
  );
  const [kubectl] = globSync(join(cache, 'v1/*/*/kubectl', KUBE_VERSION, 'kubectl'));
  const files = { '/usr/bin/kubeadm': join(KUBELET_DIRECTORY, 'kubeadm'), '/usr/bin/kubectl': kubectl };
  return ensureNodeImage({ files, archives });
}

async function measureKubeadm(nodeImage: string): Promise<Figures> {
  const name = createUniqueName();
  const args = [
    ...['run', '--name', name, '--privileged', '--init', '--cgroupns=private'],
    ...['--tmpfs=/run:exec', '--tmpfs=/tmp', '--volume=/var'],
    `--volume=${join(projectRoot, 'src/node/node.sh')}:/node.sh:ro`,
    `--volume=${join(import.meta.dirname, 'kubeadm-node.sh')}:/start.sh:ro`,
    ...[`--env=KUBE_VERSION=${KUBE_VERSION}`, `--env=POD_IMAGE=${PAUSE_IMAGE}`],
    ...[nodeImage, 'bash', '/start.sh'],
  ];
  try {
    return { kubeadm: await measureMs(() => execa('docker', args)) };
  } finally {
    await execa('docker', ['rm', '--force', '--volumes', name]);
  }
}

async function readNodeMemoryMib({ name }: Cluster): Promise<number> {
  const filters = [`--filter=label=kubeling.cluster=${name}`, '--filter=label=kubeling.component=node-0'];
  const { stdout: id } = await execa('docker', ['ps', '--quiet', ...filters]);
  const { stdout } = await execa('docker', ['stats', '--no-stream', '--format={{.MemUsage}}', id]);
  return parseQuantity(stdout.replace(/B .*/, '')) / 2 ** 20;
}

async function measureKubeling(nodeImage: string): Promise<Figures> {
  const startTime = performance.now();
  await using cluster = await createCluster({ nodeImage, nodes: [{ real: true }] });
  await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'first' }, spec: { containers } });
  await cluster.waitForCondition('pod/first', 'Ready', WAIT);
  const start = performance.now() - startTime;
  await cluster.reset();
  await sleep(IDLE_MS);
  const memory = await readNodeMemoryMib(cluster);
  await cluster.apply(deployment('web', 10, { spec: { containers } }));
  await cluster.waitForRollout('deployment/web', WAIT);
  return { start, memory, reset: await measureMs(() => cluster.reset()) };
}

export async function measureRealNodes(rounds: number): Promise<void> {
  const nodeImage = await buildFullNodeImage();
  const { kubeadm, start, reset, memory } = await measureInTurns(
    Math.min(rounds, MAX_ROUNDS),
    [() => measureKubeling(nodeImage), () => measureKubeadm(nodeImage)],
    { warmUp: rounds > 1 },
  );
  printHeading('One real node');
  printFigure('kubeadm, until a first pod runs', kubeadm);
  printComparison('create, until a first pod runs', start, 'kubeadm', kubeadm, 2);
  printComparison('reset after 10 pods', reset, "kubeadm's start", kubeadm, 10);
  printFigure('memory of an idle node, as `docker stats` reports it', memory, 'MiB', { atMost: 120 });
}
