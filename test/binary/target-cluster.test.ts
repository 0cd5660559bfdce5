import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Cluster, openCluster } from 'kubeling';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { cliPath, createScratchDirectory, kubeling } from '../support/kubeling.ts';

const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'x' } };
const createCluster = (name: string, env = {}) =>
  kubeling(['create', 'cluster', '--name', name, '--nodes', '0', '--runtime', 'binary'], { env, reject: false });

let defaultCluster: Cluster;
let bigCluster: Cluster;
beforeAll(async () => {
  await Promise.all([createCluster('default'), createCluster('big')]);
  [defaultCluster, bigCluster] = await Promise.all([openCluster('default'), openCluster('big')]);
});

test('a kubeling command under `metrics record` targets the recorded cluster', async () => {
  await Promise.all([defaultCluster.apply(configMap), bigCluster.apply(configMap)]);
  const outputPath = join(createScratchDirectory(), 'recording.json');
  await kubeling(['metrics', 'record', '--name', 'big', '--out', outputPath, '--', process.execPath, cliPath, 'reset']);
  await expect(defaultCluster.get('configmap/x')).resolves.toMatchObject(configMap);
  await expect(bigCluster.get('configmap/x')).rejects.toMatchObject({ status: 404 });
});

test('a kubectl plugin receives the same variables', async () => {
  const directory = createScratchDirectory();
  const script = '#!/bin/sh\necho "$KUBELING_CLUSTER,$KUBERNETES_SERVICE_HOST"\n';
  writeFileSync(join(directory, 'kubectl-printenv'), script, { mode: 0o755 });
  const env = { PATH: directory + delimiter + process.env.PATH, KUBERNETES_SERVICE_HOST: 'ci.invalid' };
  expect((await kubeling(['kubectl', '--name', 'big', '--', 'printenv'], { env })).stdout).toBe('big,');
});

test.each(['the same file', 'a later file of KUBECONFIG'])(
  'create from another KUBELING_HOME preserves an entry of the same name in %s',
  async (location) => {
    const directory = createScratchDirectory({ first: '' });
    const paths = [...(location === 'the same file' ? [] : [join(directory, 'first')]), process.env.KUBECONFIG];
    const env = { KUBELING_HOME: join(directory, 'home'), KUBECONFIG: paths.join(delimiter) };
    onTestFinished(async () => void (await kubeling(['delete', 'cluster', '--all'], { env })));
    const readFiles = () => paths.map((path) => readFileSync(path, 'utf8'));
    const expected = readFiles();
    const { exitCode, stderr } = await createCluster('big', env);
    expect(exitCode).toBe(1);
    expect(stderr).toContain(`stored in ${process.env.KUBELING_HOME}`);
    expect(readFiles()).toEqual(expected);
  },
);

test.each([
  ['reset', 'configmap/x', 'cluster.remove(ref)'],
  ['stop', 'kube-scheduler', 'cluster.stopComponent(name)'],
  ['delete', 'configmap/x', 'cluster.remove(ref)'],
  ['delete', configMap, 'cluster.remove(ref)'],
])('cluster.%s(%j) is rejected and changes nothing', async (method, argument, expected) => {
  await defaultCluster.apply(configMap);
  await expect(defaultCluster[method](argument)).rejects.toThrow(expected);
  await expect(defaultCluster.get('configmap/x')).resolves.toMatchObject(configMap);
});
