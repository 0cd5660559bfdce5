import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { getStateDirectory } from '../support/inspect.ts';
import { createScratchDirectory } from '../support/kubeling.ts';

async function createClusterWithBundles(name: string, options = {}) {
  const cluster = await createCluster({
    name,
    featureGates: { ClusterTrustBundle: true },
    components: { 'kube-apiserver': { runtimeConfig: { 'certificates.k8s.io/v1beta1': true } } },
    ...options,
  });
  onTestFinished(() => cluster.delete());
  return cluster;
}

const readCa = ({ name }) => readFileSync(join(getStateDirectory(name), 'pki/ca.crt'), 'utf8').trim();

const listBundles = async (cluster) =>
  (await cluster.list('clustertrustbundles')).map(({ spec }) => [spec.signerName, spec.trustBundle.trim()]);

test("a snapshot from another cluster restores the user's ClusterTrustBundles and keeps the apiserver's", async () => {
  const file = join(createScratchDirectory(), 'source.snapshot');
  const source = await createClusterWithBundles('source');
  const userBundle = ['example.com/signer', readCa(source)];
  const getApiserverBundle = (cluster) => ['kubernetes.io/kube-apiserver-serving', readCa(cluster)];
  expect(await listBundles(source)).toEqual([getApiserverBundle(source)]);
  await source.apply({
    apiVersion: 'certificates.k8s.io/v1beta1',
    kind: 'ClusterTrustBundle',
    metadata: { name: 'example.com:signer:roots' },
    spec: { signerName: userBundle[0], trustBundle: userBundle[1] },
  });
  await source.saveSnapshot(file);
  await source.stop();

  const target = await createClusterWithBundles('target');
  await target.restoreSnapshot(file);
  expect(await listBundles(target)).toEqual([userBundle, getApiserverBundle(target)]);
  await target.reset();
  expect(await listBundles(target)).toEqual([getApiserverBundle(target)]);
  await target.stop();

  const clone = await createClusterWithBundles('clone', { fromSnapshot: file });
  await clone.reset();
  expect(await listBundles(clone)).toEqual([userBundle, getApiserverBundle(clone)]);
});
