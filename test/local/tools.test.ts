import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { kubeling, writeConfigFile } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';

const config = ['--config', writeConfigFile({ nodes: 0 })];
const usersKubeconfig = (...args: string[]) =>
  kubeling(['kubectl', '--', '--kubeconfig', process.env.KUBECONFIG, ...args]);

beforeAll(async () => {
  writeFileSync(process.env.KUBECONFIG, '# Mine\ncontexts: [{name: work, context: {}}]\ncurrent-context: work\n');
  await kubeling(['create', 'cluster', ...config]);
});

test('kubectl gets its input and arguments as typed, whatever KUBECONFIG says, and its exit code comes back', async () => {
  const env = { KUBECONFIG: '/nowhere' };
  await kubeling(['kubectl', '--', 'apply', '-f', '-'], {
    input: JSON.stringify(configMap('1.10', { a: 'b c' })),
    env,
  });
  expect((await kubeling(['kubectl', '--', 'get', 'cm', '1.10', '-o', 'jsonpath={.data.a}'], { env })).stdout).toBe(
    'b c',
  );
  const failed = await kubeling(['kubectl', '--', 'get', 'cm', 'absent'], { reject: false });
  expect(failed).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringMatching(/"absent" not found$/) });
  const mistyped = await kubeling(['kubectl', 'get', 'pods', '-A'], { reject: false });
  expect(mistyped).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Put -- before') });
});

test("etcdctl reaches the cluster's etcd, whatever its variables say", async () => {
  const env = { ETCDCTL_CERT: '/nowhere', ETCDCTL_API: '2' };
  const { stdout } = await kubeling(['etcdctl', '--', 'get', '/registry/namespaces', '--prefix', '--keys-only'], {
    env,
  });
  expect(stdout).toContain('/registry/namespaces/default');
  expect((await kubeling(['etcdctl', '--', 'get'], { reject: false })).exitCode).toBe(128);
});

test('doctor finds all in order', async () => {
  const findings = JSON.parse((await kubeling(['doctor', ...config, '-o', 'json'])).stdout as string);
  expect(findings).toContainEqual({ check: 'clusters', status: 'ok', detail: 'default is running' });
});

test('a stopped cluster is named as the reason', async () => {
  await kubeling(['stop', 'cluster']);
  const { exitCode, stderr } = await kubeling(['kubectl', '--', 'get', '--raw', '/version'], { reject: false });
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('kubeling start cluster')]);
});

test('the earlier context returns even after kubectl has rewritten the file', async () => {
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).toMatch(/^# Mine/);
  await usersKubeconfig('config', 'set-context', '--current', '--namespace', 'kube-system');
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).toContain('previous-context: work');
  await kubeling(['delete', 'cluster']);
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).toContain('current-context: work');
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).not.toContain('kubeling');
});
