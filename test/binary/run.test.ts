import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { CLEANUP_TIMEOUT, findTraces, listClusterNames } from '../support/owners.ts';
import { kubectlPath, WEBHOOK, WEBHOOK_OPERATOR } from '../support/refusing-operator.ts';

test('a plain run passes on input, output and the exit code, and has deleted its cluster when it returns', async () => {
  const script = `cat; "$K" get nodes -o name | wc -l; echo "\${KUBERNETES_SERVICE_HOST-unset}"; exit 7`;
  const result = await kubeling(['run', '--nodes', '2', '--', 'sh', '-c', script], {
    input: 'typed\n',
    env: { K: kubectlPath, KUBERNETES_SERVICE_HOST: 'ci.invalid' },
    reject: false,
  });
  expect(result).toMatchObject({ exitCode: 7, stdout: 'typed\n2\nunset' });
  expect(findTraces()).toEqual([]);
  expect(existsSync(process.env.KUBECONFIG)).toBe(false);
});

test.each([
  [['go', 'test'], 'Give the command after --'],
  [['--nodse', '2', '--', 'true'], 'Unknown argument: nodse'],
  [['--keep-warm', '10', '--', 'true'], '--keep-warm must be a duration'],
  [['--as', 'a/b/c', '--', 'true'], '--as must be NAMESPACE/NAME'],
  [['--webhooks', 'nowhere', '--', 'true'], 'which does not exist'],
])('run %j is refused before a cluster is made', async (args, message) => {
  const { exitCode, stderr } = await kubeling(['run', ...args], { reject: false });
  expect(exitCode).toBe(2);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain('Creating');
});

test('--dry-run runs nothing', async () => {
  const { stdout } = await kubeling(['run', '--dry-run', '--', 'false']);
  expect(stdout).toContain('kube-apiserver');
  expect(findTraces()).toEqual([]);
});

describe('with --keep-warm', () => {
  const manifests = createScratchDirectory({
    'rbac.yaml': `
      { apiVersion: v1, kind: ServiceAccount, metadata: { name: reader, namespace: kube-public } }
---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: { name: reader, namespace: kube-public }
      roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
      subjects: [{ kind: ServiceAccount, name: reader, namespace: kube-public }]`,
  });
  const run = (flags: string[], command: string[], options = {}) =>
    kubeling(['run', '--manifests', manifests, ...flags, '--', ...command], { reject: false, ...options });
  const shell = (script: string, flags: string[] = []) => run(flags, ['sh', '-c', script], { env: { K: kubectlPath } });
  let name: string;

  test('the next run gets the same cluster, clean, with or without the flag', async () => {
    const first = await shell('"$K" create namespace litter >&2 && echo "$KUBELING_CLUSTER"', ['--keep-warm', '10m']);
    expect(first.exitCode).toBe(0);
    name = first.stdout;
    const second = await shell('echo "$KUBELING_CLUSTER"; "$K" get namespace litter --ignore-not-found');
    expect(second).toMatchObject({ exitCode: 0, stdout: name, stderr: '' });
  });

  test("--as gives only the account's rights, in its namespace, and names the accounts that exist", async () => {
    const { stdout, stderr } = await shell('"$K" get serviceaccount/reader -o name; "$K" get secrets', [
      '--as',
      'kube-public/reader',
    ]);
    expect(stdout).toBe('serviceaccount/reader');
    expect(stderr).toContain('"system:serviceaccount:kube-public:reader" cannot list resource "secrets"');
    const misspelt = await run(['--as', 'kube-public/raeder'], ['true']);
    expect(misspelt.exitCode).toBe(1);
    expect(misspelt.stderr).toMatch(/no service account raeder .* reader/);
  });

  test('--webhooks sends requests to the command, and the next run has none', async () => {
    const directory = createScratchDirectory({ 'webhook.json': WEBHOOK, 'operator.mjs': WEBHOOK_OPERATOR });
    const command = [process.execPath, join(directory, 'operator.mjs'), kubectlPath];
    const served = await run(['--webhooks', join(directory, 'webhook.json')], command);
    expect(served.stdout).toContain('denied the request: not today');
    expect((await shell('"$K" get validatingwebhookconfigurations -o name')).stdout).toBe('');
  });

  test('a command that cannot start, or that a signal ends, gives the code that a shell would', async () => {
    expect(await run([], ['no-such-program'])).toMatchObject({
      exitCode: 127,
      stderr: expect.stringContaining('Cannot run no-such-program: there is no such program'),
    });
    expect((await run([], [join(manifests, 'rbac.yaml')])).exitCode).toBe(126);
    expect((await run([], ['sh', '-c', 'kill -KILL $$'])).exitCode).toBe(137);
  });

  test.each([
    ['kubeling alone', 1],
    ['its whole group, as Ctrl-C is', -1],
  ])('a signal sent to %s reaches the command once', async (_target, sign) => {
    const counter = `
      process.on('SIGINT', () => console.log('SIGINT')).on('SIGTERM', () => setTimeout(process.exit, 200, 3));
      console.log('ready');
      setInterval(() => {}, 1000);`;
    const running = run([], [process.execPath, '-e', counter], { detached: true });
    const printed = () => Promise.race([once(running.stdout, 'data'), running]);
    await printed();
    process.kill(sign * running.pid, 'SIGINT');
    await printed();
    process.kill(running.pid, 'SIGTERM');
    expect(await running).toMatchObject({ exitCode: 3, stdout: 'ready\nSIGINT' });
  });

  test('the pool daemon ends when its cluster is deleted by name', async () => {
    expect(listClusterNames()).toEqual([name]);
    await kubeling(['delete', 'cluster', '--name', name]);
    await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
  });

  test('the cluster goes when its time is up', async () => {
    expect((await run(['--keep-warm', '1s'], ['true'])).exitCode).toBe(0);
    expect(findTraces()).not.toEqual([]);
    await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
  });
});
