import { leaseCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { createUniqueName, runtimeConfig } from '../support/kubeling.ts';
import { docker } from './support/engine.ts';

test('a warm cluster is reused until an image is rebuilt under the same tag', async () => {
  const [source, image] = ['registry.k8s.io/kube-scheduler:v1.34.3', `${createUniqueName()}:v1.34.3`];
  await docker('tag', source, image);
  onTestFinished(async () => void (await docker('rmi', '--force', image)));
  const leaseName = async () => {
    await using cluster = await leaseCluster({ ...runtimeConfig, components: { 'kube-scheduler': { image } } });
    return cluster.name;
  };
  const name = await leaseName();
  expect(await leaseName()).toBe(name);

  const container = await docker('create', source, 'kube-scheduler');
  await docker('commit', container, image);
  await docker('rm', container);
  expect(await leaseName()).not.toBe(name);
});
