import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { expect, test } from 'vitest';
import { findLeftovers, getJson, getStateDirectory } from '../support/inspect.ts';
import { kubectl, kubeling, projectRoot } from '../support/kubeling.ts';

const cluster = { name: 'sample' };
const recordFile = () => join(getStateDirectory('sample'), 'cluster.json');
const get = (...args: string[]) => kubectl(cluster, ['get', ...args, '-o', 'jsonpath={.items[*].metadata.name}']);

function changeRecord(change: object) {
  writeFileSync(recordFile(), JSON.stringify({ ...JSON.parse(readFileSync(recordFile(), 'utf8')), ...change }));
}

test('a state directory of format 1 starts with its objects, resets to its manifests, and is deleted', async () => {
  const cwd = join(getStateDirectory('sample'), '..');
  mkdirSync(cwd, { recursive: true });
  await extract({ file: join(projectRoot, 'testdata/stored/cluster-v1.tar.gz'), cwd });
  // It names the kubeconfig of the machine that made it.
  changeRecord({ kubeconfig: { file: process.env.KUBECONFIG } });
  expect(await getJson('clusters')).toEqual([
    { name: 'sample', runtime: 'binary', kubeVersion: '1.34.3', status: 'stopped' },
  ]);

  await kubeling(['start', 'cluster', '--name', 'sample']);
  expect([await get('nodes'), await get('configmaps'), await get('deployments')]).toEqual([
    'node-0 node-1',
    'declared kube-root-ca.crt later',
    'web',
  ]);
  await kubectl(cluster, ['scale', 'deployment/web', '--replicas=3']);
  await kubectl(cluster, ['rollout', 'status', 'deployment/web']);
  await kubeling(['reset', '--name', 'sample']);
  expect([await get('configmaps'), await get('deployments')]).toEqual(['declared kube-root-ca.crt', '']);

  changeRecord({ version: 3 });
  await expect(kubeling(['delete', 'cluster', '--name', 'sample'])).rejects.toThrow(
    'format version 3, which is newer than this kubeling',
  );
  changeRecord({ version: 2 });
  await kubeling(['delete', 'cluster', '--name', 'sample']);
  expect(findLeftovers('sample')).toEqual([]);
});
