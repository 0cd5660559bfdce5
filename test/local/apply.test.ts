import { join } from 'node:path';
import { openCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { getJson, getStatus } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { configMap, crd } from '../support/objects.ts';

const cluster = { name: 'default' };
const apply = async (config: object, ...flags: string[]) =>
  (await kubeling(['apply', 'cluster', '--config', writeConfigFile(config), ...flags])).stdout as string;
const getNames = (kinds: string) => kubectl(cluster, ['get', kinds, '-o', 'jsonpath={.items[*].metadata.name}']);

/** When each component's process began. */
async function startTimes() {
  await using opened = await openCluster();
  const times = {};
  for (const { name } of await getJson('components'))
    times[name] = (await opened.metrics(name)).sum('process_start_time_seconds');
  return times;
}

const manifests = [
  join(
    createScratchDirectory({
      'all.json': { apiVersion: 'v1', kind: 'List', items: [crd('Widget'), configMap('declared')] },
    }),
    'all.json',
  ),
];
const changed = {
  nodes: 2,
  manifests,
  components: { 'kube-scheduler': { logLevel: 3 }, second: { kind: 'scheduler' } },
};

test('apply creates the cluster, and changes nothing the second time', async () => {
  expect(await apply({})).toContain('The cluster default is ready');
  await kubectl(cluster, ['create', 'configmap', 'mine']);
  const before = await startTimes();
  expect([await apply({}), await apply({}, '--dry-run')]).toEqual(
    Array(2).fill('The cluster default already matches.'),
  );
  expect(await startTimes()).toEqual(before);
});

test('it shows the difference, then restarts only what changed', async () => {
  const before = await startTimes();
  const logLevel = { components: { 'kube-scheduler': { logLevel: 3 } } };
  expect(await apply(logLevel, '--dry-run')).toBe('# kube-scheduler: restart\n+ --v=3');
  expect(await startTimes()).toEqual(before);
  expect(await apply(logLevel)).toContain('Started with the new settings: kube-scheduler\n');
  const after = await startTimes();
  expect(Object.keys(after).filter((name) => after[name] !== before[name])).toEqual(['kube-scheduler']);
});

test('it adds components, nodes and manifests, keeps the data, and reset returns to what was applied', async () => {
  await apply(changed);
  expect((await getJson('components')).map(({ name }) => name)).toContain('second');
  expect(await getNames('configmaps')).toBe('declared kube-root-ca.crt mine');
  expect(await apply(changed)).toBe('The cluster default already matches.');
  await kubeling(['reset']);
  expect([await getNames('configmaps'), await getNames('widgets')]).toEqual(['declared kube-root-ca.crt', '']);
  expect((await getNames('nodes')).split(' ')).toHaveLength(2);
});

test('settings that fail to start are rolled back', async () => {
  const broken = {
    ...changed,
    components: {
      ...changed.components,
      'kube-apiserver': { extraArgs: { nonsense: 1 } },
      third: { kind: 'scheduler' },
    },
  };
  await expect(apply(broken)).rejects.toThrow(/unknown flag: --nonsense.*runs with its earlier settings again/s);
  expect(await getStatus('default')).toBe('running');
  expect(await getNames('configmaps')).toContain('declared');
  expect(await apply(changed)).toBe('The cluster default already matches.');
});

test('it removes a component that is no longer configured', async () => {
  expect(await apply({ ...changed, components: { 'kube-scheduler': { logLevel: 3 } } })).toContain('Removed: second');
  expect((await getJson('components')).map(({ name }) => name)).not.toContain('second');
});

test.each([
  [{ networking: { serviceSubnet: '10.97.0.0/16' } }, 'networking cannot change in an existing cluster: its services'],
  [{ runtime: 'kubernetes' }, 'runtime cannot change'],
  [{ kubeVersion: '1.33.4' }, 'cannot go from 1.34.3 to 1.33.4: an older release'],
  [{ kubeVersion: '1.36.0' }, 'apply 1.35 first'],
])('%o is rejected with the reason', async (config, reason) => {
  await expect(apply(config)).rejects.toMatchObject({ exitCode: 2, stderr: expect.stringContaining(reason) });
});
