import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cliPath, createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';
import { kubectlPath } from '../support/refusing-operator.ts';
import { runVitestSuite } from '../support/vitest-run.ts';

const PASSWORD = 'correct horse battery';
const OBJECTS = [
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'operator' } },
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'database' }, stringData: { password: PASSWORD } },
  configMap('settings', { mode: 'fast' }),
];
const SILENT_REQUESTS = `exec >/dev/null 2>&1; "$0" get deployments; "$0" delete deployment web; "$0" get nodes; exit 3`;
const MISSING_RULES = `Requests that RBAC denied:
  The service account default/operator lacks, in the namespace default:
    - { apiGroups: ["apps"], resources: [deployments], verbs: [delete, list] }
  The service account default/operator lacks, cluster-wide:
    - { apiGroups: [""], resources: [nodes], verbs: [list] }`;

const readFiles = (directory: string) =>
  Object.fromEntries(readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), 'utf8')]));

test('each failed test leaves a directory and attachments, with the missing RBAC rules and no Secret value', async () => {
  const { directory, results } = await runVitestSuite(
    {
      'a.test.js': `
        test('lacks ../rights', async ({ cluster }) => {
          await cluster.apply(${JSON.stringify(OBJECTS)});
          const command = ${JSON.stringify(['sh', '-c', SILENT_REQUESTS, kubectlPath])};
          expect(await (await cluster.spawn(command, { serviceAccount: 'operator' })).exited()).toBe(0);
        });
        test('passes', () => {});
        test('fails later', () => expect(1).toBe(2));`,
    },
    { plugin: { artifacts: 'out' } },
  );
  expect(results['lacks ../rights'].errors).toContain(MISSING_RULES);
  expect(results['fails later'].errors).not.toContain('RBAC');
  const names = readdirSync(join(directory, 'out'));
  expect(names).toEqual([
    expect.stringMatching(/^a-test-js-fails-later-\w{8}$/),
    expect.stringMatching(/^a-test-js-lacks-rights-\w{8}$/),
  ]);
  const files = readFiles(join(directory, 'out', names[1]));
  expect(Object.keys(files)).toEqual(expect.arrayContaining(['events.txt', 'kube-apiserver.log', 'spawned-1.log']));
  expect(files['denied-requests.txt']).toBe(`${MISSING_RULES}\n`);
  expect(files['objects.yaml']).toContain('mode: fast');
  expect(files['objects.yaml']).toContain('password: (hidden)');
  for (const secret of [PASSWORD, btoa(PASSWORD)]) expect(Object.values(files).join()).not.toContain(secret);
  expect(results['lacks ../rights'].attachments.filter((path) => existsSync(path))).toHaveLength(
    Object.keys(files).length,
  );
  expect(results.passes).toMatchObject({ state: 'passed', attachments: [] });
});

test('kubeling run diagnoses a failure, and prunes old temporary directories', async () => {
  const cwd = createScratchDirectory({ 'objects.json': { apiVersion: 'v1', kind: 'List', items: OBJECTS } });
  const env = { TMPDIR: createScratchDirectory() };
  for (const name of ['kubeling-logs-oldold', 'kubeling-logs-recent', 'kubeling-logs-of-the-user'])
    mkdirSync(join(env.TMPDIR, name));
  for (const name of ['kubeling-logs-oldold', 'kubeling-logs-of-the-user']) utimesSync(join(env.TMPDIR, name), 1, 1);
  const run = (...args: string[]) =>
    kubeling(['run', '--keep-warm', '1m', '--manifests', 'objects.json', ...args], { cwd, env, reject: false });

  const denied = await run('--artifacts', 'out', '--as', 'operator', '--', 'sh', '-c', SILENT_REQUESTS, kubectlPath);
  expect(denied).toMatchObject({ exitCode: 3, stdout: '', stderr: expect.stringContaining(MISSING_RULES) });
  const [name] = readdirSync(join(cwd, 'out'));
  expect(readFiles(join(cwd, 'out', name))['diagnosis.txt']).toContain(MISSING_RULES);
  expect(await run('--', 'true')).toMatchObject({ exitCode: 0, stderr: '' });

  const kill = `kill -9 $("$0" get components | awk '$1 == "kube-scheduler" { print $3 }'); sleep 0.3`;
  const repaired = await run('--', 'sh', '-c', `${kill}; "$0" reset 2>/dev/null; true`, cliPath);
  expect(repaired).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('a reset started it again') });
  const crashed = await run('--', 'sh', '-c', kill, cliPath);
  expect(crashed).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/kube-scheduler .*unexpectedly/) });
  const remaining = readdirSync(env.TMPDIR).filter((each) => each.startsWith('kubeling-logs-'));
  expect(remaining).toHaveLength(4);
  expect(remaining).toEqual(expect.arrayContaining(['kubeling-logs-recent', 'kubeling-logs-of-the-user']));
});
