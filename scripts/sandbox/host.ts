// A host cluster inside a sandbox: a kubeling control plane with one real node.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import * as node from './host-node.ts';
import { buildStorageObjects, buildTenantObjects } from './host-tenant.ts';
import { buildClusterImages, buildImageArchive, cache, getOfficialLayout, listArtifacts } from './images.ts';
import type { Sandbox } from './namespace.ts';

const NAMESPACE = 'kubeling';
const cli = fileURLToPath(new URL('../../bin/kubeling.js', import.meta.url));

/** Starts the host cluster, and returns the environment variables that the tests read. */
export async function startHost(sandbox: Sandbox): Promise<Record<string, string>> {
  await node.installNode();
  const { archives, etcdImage } = await buildHostImages();
  const certificate = await node.createKubeletCertificate(sandbox);
  await node.prepareNode(sandbox);

  const admin = join(sandbox.directory, 'admin.kubeconfig');
  const env = { KUBELING_HOME: join(sandbox.directory, 'home'), KUBELING_CACHE: cache, KUBECONFIG: admin };
  const kubeling = (args: string[]) => sandbox.run(process.execPath, [cli, ...args], { env });
  const kubectl = (args: string[]) =>
    kubeling(['kubectl', '--', '--cache-dir', join(sandbox.directory, 'kubectl'), ...args]);
  const objects = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'tenant', namespace: 'default' } },
    ...buildTenantObjects(NAMESPACE),
    ...buildStorageObjects(sandbox.directory, node.NODE.name),
  ];
  const settings = {
    runtime: 'binary',
    kubeVersion: node.KUBE_VERSION,
    nodes: 0,
    featureGates: node.FEATURE_GATES,
    manifests: [node.writeSandboxFile(sandbox, 'objects.json', { apiVersion: 'v1', kind: 'List', items: objects })],
    components: {
      simulator: { enabled: false },
      'kube-apiserver': { extraArgs: { 'kubelet-certificate-authority': certificate.cert } },
    },
  };
  await Promise.all([
    node.startContainerd(sandbox, archives),
    kubeling(['create', 'cluster', '--config', node.writeSandboxFile(sandbox, 'host.json', settings)]),
  ]);

  const { clusters } = parse(readFileSync(admin, 'utf8'));
  const caText = Buffer.from(clusters[0].cluster['certificate-authority-data'], 'base64').toString();
  const ca = node.writeSandboxFile(sandbox, 'ca.crt', caText);
  await node.startKubelet(sandbox, { kubeconfig: admin, ca, certificate, kubectl });

  const { stdout: token } = await kubectl(['create', 'token', 'tenant', '--duration=24h']);
  const kubeconfig = node.writeSandboxFile(sandbox, 'tenant.kubeconfig', {
    apiVersion: 'v1',
    kind: 'Config',
    clusters,
    users: [{ name: 'tenant', user: { token } }],
    contexts: [{ name: 'host', context: { cluster: clusters[0].name, user: 'tenant' } }],
  });
  const host = { kubeconfig, namespace: NAMESPACE };
  return {
    KUBELING_TEST_CONFIG: JSON.stringify({ runtime: 'kubernetes', host, components: { etcd: { image: etcdImage } } }),
    KUBELING_TEST_HOST_ADMIN: admin,
  };
}

/** The kubernetes runtime reads versions from tags, so the etcd image is tagged with its binary's version. */
async function buildHostImages(): Promise<{ archives: string[]; etcdImage: string }> {
  const stock = await buildClusterImages([node.KUBE_VERSION]);
  const settings = { runtime: 'binary', kubeVersion: node.KUBE_VERSION };
  const { location, version } = (await listArtifacts(settings)).etcd;
  const etcdImage = `registry.k8s.io/etcd:${version}-0`;
  const etcd = await buildImageArchive({ reference: etcdImage, ...getOfficialLayout('etcd', location) });
  return { archives: [etcd, ...stock.filter((archive) => !/-etcd-[^/]*$/.test(archive))], etcdImage };
}
