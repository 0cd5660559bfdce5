import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { findLeftovers, getJson, getStatus } from '../support/inspect.ts';
import { kubeling, writeConfigFile } from '../support/kubeling.ts';

const create = (name: string, config = {}, ...flags: string[]) =>
  kubeling(['create', 'cluster', '--name', name, '--config', writeConfigFile(config), ...flags], { reject: false });

test("a refused flag fails with the component's own error and its source, and frees the name", async () => {
  const { exitCode, stderr } = await create('typo', {
    components: { 'kube-scheduler': { extraArgs: { profilng: false } } },
  });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(
    /kube-scheduler exited with code 1 while starting.\n {2}.*unknown flag: --profilng.*\nThe flag comes from components.kube-scheduler.extraArgs in .*cluster.yaml.\nNothing was left behind. Add --retain to keep the logs.$/,
  );
  expect([await getJson('clusters'), findLeftovers('typo')]).toEqual([[], []]);
});

test('--retain keeps the stopped cluster and its logs', async () => {
  const { stderr } = await create('kept', {}, '--retain', '--feature-gates', 'NoSuchGate=true');
  expect(stderr).toContain('The gate comes from featureGates in the command line.');
  expect(await getStatus('kept')).toBe('stopped');
  expect((await kubeling(['logs', 'kube-apiserver', '--name', 'kept'])).stdout).toContain('NoSuchGate');
  await expect(kubeling(['start', 'cluster', '--name', 'kept'])).rejects.toThrow('kubeling delete cluster --name kept');
  await kubeling(['delete', 'cluster', '--name', 'kept']);
});

test('a busy port that the user named is an error', async () => {
  const squatter = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
  await once(squatter, 'listening');
  const { port } = squatter.address() as { port: number };
  const { exitCode, stderr } = await create('busy', { components: { 'kube-apiserver': { port } } }).finally(() =>
    squatter.close(),
  );
  expect([exitCode, stderr]).toEqual([
    1,
    expect.stringContaining(`Port ${port} comes from components.kube-apiserver.port`),
  ]);
  expect(findLeftovers('busy')).toEqual([]);
});

test.each(['Dev', 'a_b', '../x', 'a'.repeat(64)])(
  'the name %s is rejected with the rule, before anything is written',
  async (name) => {
    const home = `${process.env.KUBELING_HOME}-unused`;
    for (const verb of ['create', 'delete']) {
      const { exitCode, stderr } = await kubeling([verb, 'cluster', '--name', name], {
        reject: false,
        env: { KUBELING_HOME: home },
      });
      expect([exitCode, stderr]).toEqual([2, expect.stringContaining('1 to 63 lowercase letters')]);
    }
    expect(existsSync(home)).toBe(false);
  },
);
