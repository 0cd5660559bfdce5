import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { createCluster, leaseCluster } from 'kubeling';
import { describe, expect, onTestFinished, test } from 'vitest';
import { getJson, getPids, getStateDirectory, getStatus } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';
import {
  CLEANUP_TIMEOUT,
  createProject,
  findTraces,
  getDaemonPid,
  listClusterNames,
  startOwner,
} from '../support/owners.ts';

const waitForCleanup = (name?: string) => expect.poll(() => findTraces(name), CLEANUP_TIMEOUT).toEqual([]);

// The daemon takes the cluster's lock before this command has started.
const waitForBackgroundReset = (name: string) => kubeling(['reset', '--name', name]);

// Each step leaves a warm cluster for the next, and invalidates the previous one in a different way.
describe('a warm cluster', () => {
  const directory = createScratchDirectory({ 'base.json': configMap('base', { version: '1' }) });
  const config = { manifests: [directory] };
  let name: string;

  test('is clean for a lease that arrives during its reset, and an old handle cannot release it', async () => {
    const first = await leaseCluster(config);
    name = first.name;
    await first.apply(configMap('leftover'));
    writeFileSync(first.kubeconfigPath, 'invalid');
    await first.delete();

    await using second = await leaseCluster(config);
    expect(second.name).toBe(name);
    await second.apply(configMap('mine'));
    await first.delete();
    const names = await kubectl(second, ['get', 'configmaps', '-o', 'name']);
    expect(names.split('\n')).toEqual(['configmap/base', 'configmap/kube-root-ca.crt', 'configmap/mine']);
    expect(statSync(join(process.env.KUBELING_HOME, 'keepers', `${name}.json`)).mode & 0o077).toBe(0);
  });

  test('rejects a wait for a misspelt deletion, although etcd was compacted while it waited', async () => {
    await (await leaseCluster(config)).delete();
    await waitForBackgroundReset(name);
    const runEtcdctl = (...args: string[]) => kubeling(['etcdctl', '--name', name, '--', ...args]);
    await runEtcdctl('put', 'unrelated', '1');
    const { header } = JSON.parse((await runEtcdctl('put', 'unrelated', '2', '-w', 'json')).stdout);
    await runEtcdctl('compact', String(header.revision));
    await using cluster = await leaseCluster(config);
    expect(cluster.name).toBe(name);
    await cluster.apply(configMap('mine'));
    await expect(cluster.waitForDeletion('configmap/mien')).rejects.toThrow('has not existed');
  });

  test('is replaced when a manifest has changed', async () => {
    writeFileSync(join(directory, 'base.json'), JSON.stringify(configMap('base', { version: '2' })));
    await using cluster = await leaseCluster(config);
    expect(await kubectl(cluster, ['get', 'configmap/base', '-o', 'jsonpath={.data.version}'])).toBe('2');
    await waitForCleanup(name);
    name = cluster.name;
  });

  test('is replaced when a component has died while it waited', async () => {
    await (await leaseCluster(config)).delete();
    await waitForBackgroundReset(name);
    await kubeling(['stop', 'component', 'kube-scheduler', '--name', name]);
    await using cluster = await leaseCluster(config);
    expect(cluster.name).not.toBe(name);
    expect(await getStatus(cluster.name)).toBe('running');
    await waitForCleanup(name);
    name = cluster.name;
  });

  test.each([
    [
      'has a stalled component',
      async () => process.kill((await getPids(name))['kube-scheduler'], 'SIGSTOP'),
      '"kube-scheduler" does not respond',
    ],
    [
      'was changed after its reset',
      () => kubectl({ name }, ['create', 'configmap', 'late', '--from-literal=a=b']),
      'configmaps/late in default, created by kubectl-create',
    ],
  ])('is replaced when it %s', async (_description, damage, cause) => {
    await (await leaseCluster(config)).delete();
    await waitForBackgroundReset(name);
    await damage();
    await using cluster = await leaseCluster(config);
    expect(cluster.name).not.toBe(name);
    expect(readFileSync(join(process.env.KUBELING_HOME, 'pool.log'), 'utf8')).toContain(cause);
    name = cluster.name;
  });

  test('is removed when a later holder is killed', async () => {
    const owner = startOwner(`
      import { leaseCluster } from 'kubeling';
      console.log(JSON.stringify((await leaseCluster(${JSON.stringify(config)})).name));
      setInterval(() => {}, 1000);`);
    expect(await owner.next()).toBe(name);
    process.kill(owner.pid, 'SIGKILL');
    await waitForCleanup();
  });
});

test.each([
  ['has changed its settings', (cluster) => cluster.reconfigure({ nodes: 2 }), 'reconfigured'],
  [
    'has made its reset fail',
    (cluster) => rmSync(join(getStateDirectory(cluster.name), 'pki/etcd-admin.key')),
    'etcd-admin.key',
  ],
  [
    'has left a client running',
    ({ kubeconfigPath }) => {
      const client = execa('sleep', ['600'], { env: { KUBECONFIG: kubeconfigPath }, reject: false });
      onTestFinished(() => void client.kill());
    },
    'outlived its lease: process \\d+ \\(sleep',
  ],
])('a cluster is deleted once its holder %s, and the pool log has the cause', async (_description, damage, cause) => {
  const cluster = await leaseCluster({}, { keepWarm: '10m' });
  await damage(cluster);
  await cluster.delete();
  await waitForCleanup();
  const log = readFileSync(join(process.env.KUBELING_HOME, 'pool.log'), 'utf8');
  expect(log).toMatch(new RegExp(`${cluster.name}: background reset failed.*${cause}`));
});

test('node --test shares one cluster between its files, exits by itself, and leaves nothing', async () => {
  const file = `
    import { test } from 'node:test';
    import { leaseCluster } from 'kubeling';
    test('leases', async () => {
      const cluster = await leaseCluster();
      console.log('leased ' + cluster.name);
      await cluster.delete();
    });`;
  const cwd = createProject({ 'a.test.js': file, 'b.test.js': file });
  const { stdout } = await execa(process.execPath, ['--test', '--test-concurrency=1', 'a.test.js', 'b.test.js'], {
    cwd,
  });
  const [first, second] = stdout.match(/leased tmp-\w+/g);
  expect(second).toBe(first);
  await waitForCleanup();
});

test('orphan deletion keeps a cluster whose pool daemon alone has died, even in mid-create, and removes it once its owner has too', async () => {
  const owner = startOwner(`
    import { createCluster } from 'kubeling';
    console.log(JSON.stringify((await createCluster()).name));
    setInterval(() => {}, 1000);`);
  await expect.poll(listClusterNames, { timeout: 60_000, interval: 5 }).toHaveLength(1);
  process.kill(getDaemonPid(listClusterNames()[0]), 'SIGKILL');
  const listed = () => getJson('clusters');
  await listed();
  const name = await owner.next();
  expect(await listed()).toMatchObject([{ name, status: 'running' }]);

  process.kill(owner.pid, 'SIGKILL');
  await owner.ended();
  expect(await listed()).toEqual([]);
  expect(findTraces()).toEqual([]);
});

test('a failed create leaves no pool daemon, and with retain its logs are kept', async () => {
  const broken = { components: { etcd: { extraArgs: { 'no-such-flag': true } } } };
  await expect(createCluster(broken)).rejects.toThrow('no-such-flag');
  expect(findTraces()).toEqual([]);

  await expect(createCluster(broken, { retain: true })).rejects.toThrow('kept');
  const [name] = listClusterNames();
  expect((await kubeling(['logs', 'etcd', '--name', name])).stdout).toContain('no-such-flag');
  expect(findTraces()).toEqual([name]);
  expect(existsSync(process.env.KUBECONFIG)).toBe(false);
});

test('invalid lease options are rejected before anything starts', async () => {
  await expect(leaseCluster({}, { keepWarm: 'a while' })).rejects.toThrow('keepWarm must be a duration');
});
