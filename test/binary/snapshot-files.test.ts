import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readStateFile, writeStateFile } from '../../src/snapshot/file.ts';
import { diffObjects, readClusterState, withApi } from '../support/cluster-state.ts';
import { getStatus } from '../support/inspect.ts';
import { createScratchDirectory, kubeling, projectRoot } from '../support/kubeling.ts';
import { configMap, deployment } from '../support/objects.ts';

const STORED = join(projectRoot, 'testdata/stored/snapshot-v1.snapshot');

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ name: 'files' });
});
afterAll(() => cluster?.delete());

const restore = (file: string) => kubeling(['snapshot', 'restore', file, '--name', 'files'], { reject: false });

async function storedWith(origin: object): Promise<string> {
  const [saved, file] = [await readStateFile(STORED, ''), join(createScratchDirectory(), 'other.snapshot')];
  writeStateFile(file, { ...saved, origin: { ...saved.origin, ...origin } });
  return file;
}

test('a snapshot of format version 1 still restores', async () => {
  expect((await restore(STORED)).exitCode).toBe(0);
  const inShop = { namespace: 'shop' };
  expect((await cluster.get('configmap/greeting', inShop)).data).toEqual({ text: 'héllo' });
  expect((await cluster.get('widget/first', inShop)).spec).toEqual({ size: 3 });
  const [replicaSet] = await cluster.list('replicasets', inShop);
  const pods = await cluster.list('pods', inShop);
  const running = ['Running', replicaSet.metadata.uid];
  expect(pods.map(({ metadata, status }) => [status.phase, metadata.ownerReferences[0].uid])).toEqual([
    running,
    running,
  ]);

  await cluster.reset();
  expect((await cluster.list('namespaces')).map(({ metadata }) => metadata.name)).not.toContain('shop');
});

test('a damaged file, or one of another version or subnet, is refused before anything changes', async () => {
  const cut = join(createScratchDirectory(), 'cut.snapshot');
  writeFileSync(cut, readFileSync(STORED).subarray(0, -100));
  const older = await storedWith({ kubeVersion: '1.30.3' });
  const refusals = {
    [cut]: /is damaged: its checksum does not match.*Nothing was changed/,
    [older]: /saved with Kubernetes 1\.30, and the cluster has 1\.34.*\n.*Create a cluster.*\n {2}kubeVersion: "1\.30"/,
    [await storedWith({ serviceSubnet: '10.7.0.0/24' })]: /networking: \{ serviceSubnet: 10\.7\.0\.0\/24,/,
  };
  await cluster.apply(configMap('untouched'));
  const before = await readClusterState(cluster);
  for (const [file, stderr] of Object.entries(refusals)) {
    expect(await restore(file)).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(stderr) });
  }
  expect(diffObjects(await readClusterState(cluster), before)).toEqual([]);

  const create = await kubeling(['create', 'cluster', '--name', 'never', '--from-snapshot', older], { reject: false });
  expect(create).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(refusals[older]) });
  expect(await getStatus('never')).toBeUndefined();
});

test('a restore that is killed half way can be run again', async () => {
  const file = join(createScratchDirectory(), 'many.snapshot');
  await cluster.apply([deployment('web', 2), ...Array.from({ length: 400 }, (_, index) => configMap(`many-${index}`))]);
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 2);
  await cluster.saveSnapshot(file);
  const saved = await readClusterState(cluster);
  await cluster.reset();

  const interrupted = restore(file);
  await withApi(cluster, async (api) => {
    for await (const { object } of api.watch('/api/v1/configmaps')) if (object.metadata.name.startsWith('many')) break;
  });
  interrupted.kill('SIGKILL');
  expect((await interrupted).signal).toBe('SIGKILL');

  expect((await restore(file)).exitCode).toBe(0);
  expect(diffObjects(await readClusterState(cluster), saved)).toEqual([]);
  expect(await getStatus('files')).toBe('running');
});
