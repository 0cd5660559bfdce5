import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { getJson } from '../support/inspect.ts';
import { cliPath, createScratchDirectory, kubeling, projectRoot } from '../support/kubeling.ts';

test.each([
  ['default', []],
  ['production-1.20', ['--config', join(projectRoot, 'testdata/config/production.yaml')]],
  [
    'docker',
    [
      '--runtime',
      'docker',
      '--prometheus',
      '--extra-args',
      'etcd=snapshot-count=5',
      '--extra-args',
      'kube-apiserver=allow-privileged-',
    ],
  ],
])('--dry-run prints the %s cluster, and changes nothing', async (golden, flags) => {
  const env = { DOCKER_HOST: `unix://${createScratchDirectory()}/none.sock` };
  const { stdout } = await kubeling(['create', 'cluster', '--dry-run', ...flags], { env });
  const portable = (stdout as string)
    .replaceAll(process.env.KUBELING_HOME, '$HOME')
    .replaceAll(process.execPath, 'node')
    .replaceAll(process.env.KUBELING_CACHE, '$CACHE')
    .replace(/^\$CACHE\/.*\//gm, '')
    .replace(/^GOMAXPROCS=.*\n/gm, '');
  await expect(`${portable}\n`).toMatchFileSnapshot(join(projectRoot, `testdata/dry-run/${golden}.txt`));
  expect([existsSync(process.env.KUBELING_HOME), existsSync(process.env.KUBECONFIG)]).toEqual([false, false]);
});

test.each([
  [[], 'Give a command.'],
  [['creat', 'cluster'], 'Did you mean create?'],
  [['get'], 'Say what to get.'],
  [['export', 'logs'], 'An argument is missing: kubeling export logs <directory>'],
  [['create', 'cluster', '--node', '3'], 'Unknown argument: node'],
  [['create', 'cluster', '--nodes', 'many'], '--nodes takes a whole number'],
  [['create', 'cluster', '--config', 'nowhere.yaml'], 'Cannot read nowhere.yaml'],
  [['create', 'cluster', '--timeout', 'soon'], 'must be a duration'],
  [['get', 'clusters', '-o', 'xml'], 'Choices: "table", "json"'],
])('%o is invalid usage', async (args, words) => {
  expect(await kubeling(args, { reject: false })).toMatchObject({
    exitCode: 2,
    stdout: '',
    stderr: expect.stringContaining(words),
  });
});

test('a cluster that does not exist is a failure that explains how to create it', async () => {
  const outcome = await kubeling(['get', 'components', '--name', 'nope'], { reject: false });
  expect(outcome).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('kubeling create cluster --name nope'),
  });
  expect(await getJson('clusters')).toEqual([]);
});

test('bash completes commands with the printed script', async () => {
  const { stdout: script } = await kubeling(['completion']);
  const session = `kubeling() { "$0" "$CLI" "$@"; }\n${script}\nCOMP_WORDS=(kubeling get com); COMP_CWORD=2; _kubeling_yargs_completions; echo "\${COMPREPLY[@]}"`;
  expect((await execa('bash', ['-c', session, process.execPath], { env: { CLI: cliPath } })).stdout).toBe('components');
});
