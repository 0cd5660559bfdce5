import { once } from 'node:events';
import { chownSync, cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { createCluster, listClusters, openCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { createScratchDirectory, createUniqueName, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { copyPackage } from '../support/owners.ts';
import { inspectContainers, listOwnedResources, NOTHING, startEngineProxy } from './support/engine.ts';

const create = (name: string, env: Record<string, string>) =>
  kubeling(['create', 'cluster', '--runtime', 'docker', '--name', name], { env, reject: false });

const remove = (name: string) => kubeling(['delete', 'cluster', '--name', name], { reject: false });

const startProxy = () => startEngineProxy(join(createScratchDirectory(), 'engine.sock'));

test('with no engine, create names the endpoint, says how to start one, and leaves no resources', async () => {
  const DOCKER_HOST = `unix://${createScratchDirectory()}/none.sock`;
  const { exitCode, stderr } = await create(createUniqueName(), { DOCKER_HOST });
  expect(stderr).toContain(`${DOCKER_HOST} (from DOCKER_HOST)`);
  expect(stderr).toMatch(/Start one.*Nothing was left behind/s);
  expect(exitCode).toBe(1);
  expect(await listClusters()).toEqual([]);
});

test("a context's engine that goes away during create is named, and delete finishes once it is back", async () => {
  const name = createUniqueName();
  const proxy = await startProxy();
  const env = { DOCKER_CONFIG: createScratchDirectory(), DOCKER_HOST: '' };
  await execa('docker', ['context', 'create', 'flaky', '--docker', `host=${proxy.url}`], { env });
  await execa('docker', ['context', 'use', 'flaky'], { env });
  proxy.onRequest = (request) => {
    if (/kube-apiserver\/wait/.test(request)) setTimeout(proxy.close, 100);
  };
  const created = await create(name, env);
  expect(created.stderr).toContain(`${proxy.url} (from the Docker context "flaky")`);
  expect(created.exitCode).toBe(1);

  // The context is no longer selected, and the selected engine would respond.
  expect(await listClusters()).toMatchObject([{ name, status: 'stopped' }]);
  const refused = await remove(name);
  expect(refused.stderr).toContain(proxy.url);
  expect(refused.exitCode).toBe(1);
  expect((await listOwnedResources(name)).containers).not.toEqual([]);

  await proxy.open();
  expect((await remove(name)).exitCode).toBe(0);
  expect(await listOwnedResources(name)).toEqual(NOTHING);
  expect(await listClusters()).toEqual([]);
});

test.each([
  ['SIGKILL', /networks\/create/],
  ['SIGKILL', /containers\/create.*kube-apiserver/],
  ['SIGKILL', /kube-scheduler\/start/],
  ['SIGINT', /etcd\/start/],
] as const)('nothing remains of a create that got %s at %s', async (signal, moment) => {
  const name = createUniqueName();
  const proxy = await startProxy();
  const creating = create(name, { DOCKER_HOST: proxy.url });
  proxy.onRequest = (request) => moment.test(request) && creating.kill(signal);
  if (signal === 'SIGINT') {
    expect((await creating).exitCode).toBe(130);
  } else {
    expect((await creating).signal).toBe(signal);
    expect((await remove(name)).exitCode).toBe(0);
  }
  expect(await listOwnedResources(name)).toEqual(NOTHING);
  expect(await listClusters()).toEqual([]);
});

test('a stop returns only once the engine no longer lists the container as running', async () => {
  const [name, proxy] = [createUniqueName(), await startProxy()];
  expect((await create(name, { DOCKER_HOST: proxy.url })).exitCode).toBe(0);
  await using cluster = await openCluster(name);
  let earlyResponseCount = 0;
  proxy.onRequest = (request, respondEarly) => {
    if (/kube-scheduler\/stop/.test(request) && earlyResponseCount++ === 0) respondEarly();
  };
  await cluster.stopComponent('kube-scheduler');
  const scheduler = (await cluster.components()).find((component) => component.name === 'kube-scheduler');
  expect((await remove(name)).exitCode).toBe(0);
  expect([earlyResponseCount, scheduler.status]).toEqual([1, 'stopped']);
});

test('a busy port that the user named is an error, and leaves no resources', async () => {
  const name = createUniqueName();
  const holder = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void holder.close());
  await once(holder, 'listening');
  const { port } = holder.address() as AddressInfo;
  await expect(createCluster({ ...runtimeConfig, name, components: { etcd: { port } } })).rejects.toThrow(
    new RegExp(`${port}: address already in use.*components.etcd.port`, 's'),
  );
  expect(await listOwnedResources(name)).toEqual(NOTHING);
});

test('a user who is not root, with spaces and accents in every path, owns all files and can delete them', async () => {
  const name = createUniqueName();
  const home = mkdtempSync(join(tmpdir(), 'zoë m '));
  onTestFinished(() => rmSync(home, { recursive: true }));
  copyPackage(home, { standalone: true });
  cpSync(process.execPath, join(home, 'node'));
  const socket = join(home, 'engine.sock');
  const { url } = await startEngineProxy(socket);
  const user = { uid: process.getuid() || 65534, gid: process.getgid() || 65534 };
  for (const path of [home, socket]) chownSync(path, user.uid, user.gid);

  const state = join(home, 'state');
  const env = { HOME: home, KUBELING_HOME: state, KUBELING_OFFLINE: '1', DOCKER_HOST: url };
  const options = { ...user, env, extendEnv: false, cwd: home };
  const cli = (...args: string[]) => execa(join(home, 'node'), ['bin/kubeling.js', ...args, '--name', name], options);
  await cli('create', 'cluster', '--runtime', 'docker');
  try {
    expect((await inspectContainers(name)).etcd.State.Running).toBe(true);
    expect((await execa('find', [state, '!', '-user', String(user.uid)])).stdout).toBe('');
  } finally {
    await cli('delete', 'cluster');
  }
  expect(readdirSync(state, { recursive: true }).filter((path) => path.includes(name))).toEqual([]);
  expect(await listOwnedResources(name)).toEqual(NOTHING);
});
