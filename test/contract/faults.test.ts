// Commands that are interrupted or collide, on every runtime.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'kubeling';
import { describe, expect, test, vi } from 'vitest';
import { backdateCertificates } from '../support/certificates.ts';
import { withApi } from '../support/cluster-state.ts';
import { getJson, getStateDirectory, getStatus } from '../support/inspect.ts';
import { createUniqueName, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { findAllLeftovers } from '../support/leftovers.ts';

const FAST_POLL_OPTIONS = { timeout: 120_000, interval: 1 };

const create = (name: string) =>
  kubeling(['create', 'cluster', '--name', name, '--config', writeConfigFile()], { reject: false });

/** Signals a running create once it has said this. */
async function sendSignalOnOutput(running: ReturnType<typeof create>, expectedOutput: string, signal: NodeJS.Signals) {
  let text = '';
  running.stderr.on('data', (chunk) => {
    text += chunk;
  });
  await vi.waitUntil(() => text.includes(expectedOutput), FAST_POLL_OPTIONS);
  running.kill(signal);
  return running;
}

test('Ctrl-C rolls a create back', async () => {
  const name = createUniqueName();
  expect(await sendSignalOnOutput(create(name), 'kube-apiserver: starting', 'SIGINT')).toMatchObject({
    exitCode: 130,
    stderr: expect.stringContaining('Nothing was left behind.'),
  });
  expect(await findAllLeftovers(name)).toEqual([]);
});

test.each(['etcd: starting', 'kube-apiserver: starting', 'kube-controller-manager: starting'])(
  'after a SIGKILL at "%s", the status is true and delete finishes',
  async (moment) => {
    const name = createUniqueName();
    await sendSignalOnOutput(create(name), moment, 'SIGKILL');
    expect(['stopped', 'degraded']).toContain(await getStatus(name));
    await kubeling(['delete', 'cluster', '--name', name]);
    expect([await getStatus(name), await findAllLeftovers(name)]).toEqual([undefined, []]);
  },
);

describe('one cluster', () => {
  const name = createUniqueName();
  const cli = (...args: string[]) => kubeling([...args, '--name', name]);

  /** Kills a command as soon as it has begun its work. */
  async function killed(verb: string, hasBegun: () => boolean) {
    const running = kubeling([verb, 'cluster', '--name', name], { reject: false });
    await vi.waitUntil(() => running.nodeChildProcess.exitCode !== null || hasBegun(), FAST_POLL_OPTIONS);
    running.kill('SIGKILL');
    await running;
  }

  test('is created by one of two creates, and the other touches nothing', async () => {
    const outcomes = await Promise.all([create(name), create(name)]);
    expect(outcomes.map(({ exitCode }) => exitCode).sort()).toEqual([0, 1]);
    expect((await create(name)).stderr).toContain(`A cluster named ${name} already exists.`);
    await kubectl({ name }, ['create', 'configmap', 'kept']);
  });

  test('can be stopped after a stop that was killed', async () => {
    await killed('stop', () => readdirSync(join(process.env.KUBELING_HOME, 'locks')).length > 0);
    await cli('stop', 'cluster');
    const components = await getJson('components', '--name', name);
    expect([await getStatus(name), ...new Set(components.map(({ status }) => status))]).toEqual(['stopped', 'stopped']);
  });

  test('starts with its data after its certificates have expired', async () => {
    backdateCertificates(name);
    await cli('start', 'cluster');
    const throughUsersFile = ['--kubeconfig', process.env.KUBECONFIG, '--context', `kubeling-${name}`];
    expect(await kubectl({ name }, [...throughUsersFile, 'get', 'configmap/kept', '-o', 'name'])).toBe(
      'configmap/kept',
    );
  });

  test('is deleted under an open watch, after a delete that was killed', async () => {
    await using cluster = await openCluster(name);
    await withApi(cluster, async (api) => {
      const watch = (await api.stream('/api/v1/configmaps?watch=true')).on('error', () => {}).resume();
      const record = join(getStateDirectory(name), 'cluster.json');
      await killed('delete', () => !existsSync(record) || readFileSync(record, 'utf8').includes('"deleting"'));
      expect(await getStatus(name)).not.toBe('running');
      for (const _ of ['once', 'again']) await cli('delete', 'cluster');
      expect(await findAllLeftovers(name)).toEqual([]);
      expect(readFileSync(process.env.KUBECONFIG, 'utf8')).not.toContain(name);
      await vi.waitUntil(() => watch.destroyed, FAST_POLL_OPTIONS);
    });
  });
});
