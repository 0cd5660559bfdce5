import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configMap, pod } from '../support/objects.ts';
import { CLEANUP_TIMEOUT, createProject, findTraces, listClusterNames, runVitest } from '../support/owners.ts';

const configWith = (options: object) => `
  import { kubeling } from 'kubeling/vitest/plugin';
  export default { plugins: [kubeling({ manifests: ['base.json'] })], test: ${JSON.stringify(options)} };`;

/** `use` notes which cluster a test got, checks what is in it, and leaves something. */
const HEADER = `
  import { appendFileSync } from 'node:fs';
  import { test, testWith } from 'kubeling/vitest';
  import { expect, vi } from 'vitest';
  const note = (text) => appendFileSync(import.meta.dirname + '/used', text + '\\n');
  const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
  async function use(cluster, expected = ['base', 'kube-root-ca.crt']) {
    expect((await cluster.list('configmaps')).map(({ metadata }) => metadata.name)).toEqual(expected);
    await cluster.apply(configMap('litter'));
    note(cluster.name);
  }`;

const suite = (options: object, files: Record<string, string>) =>
  createProject({
    'vitest.config.js': configWith(options),
    'base.json': configMap('base'),
    ...Object.fromEntries(Object.entries(files).map(([name, body]) => [name, `${HEADER}\n${body}`])),
  });

const used = (directory: string) =>
  existsSync(join(directory, 'used')) ? readFileSync(join(directory, 'used'), 'utf8').trim().split('\n') : [];

test('one worker has one cluster, clean for each test of each file, and a failure is explained', async () => {
  const directory = suite(
    { maxWorkers: 1 },
    {
      'a.test.js': `
        test('has less time than a create takes', { timeout: 500 }, ({ cluster }) => note(cluster.name));
        test('fakes time', async ({ cluster }) => { await use(cluster); vi.useFakeTimers(); });
        test('after that', async ({ cluster }) => { vi.useRealTimers(); await use(cluster); });`,
      'b.test.js': `
        test('goes wrong', async ({ cluster }) => {
          await use(cluster);
          await cluster.apply(${JSON.stringify(pod('stuck', { spec: { nodeSelector: { disk: 'none' } } }))});
          await cluster.spawn(['sh', '-c', 'echo reconcile $((6 * 7)) failed; sleep 1000'], { ready: 'failed' });
          await expect.poll(() => cluster.list('events'), { timeout: 30000 }).toContainEqual(expect.objectContaining({ reason: 'FailedScheduling' }));
          expect(1).toBe(2);
        });
        test('after that', ({ cluster }) => use(cluster));`,
      'c.test.js': `
        const prepared = testWith({ setUp: async (cluster) => { note('set up'); await cluster.apply(configMap('costly')); } });
        prepared.for([1, 2])('starts from the set-up', (_, { cluster }) => use(cluster, ['base', 'costly', 'kube-root-ca.crt']));`,
    },
  );
  // From another directory, since the manifests' paths start from the project's root.
  const { all, exitCode } = await runVitest('/', ['run', '--root', directory]);
  expect(all).toContain('1 failed | 6 passed');
  expect(exitCode).toBe(1);
  expect(used(directory).filter((line) => line === 'set up')).toHaveLength(1);
  expect(new Set(used(directory).filter((line) => line !== 'set up')).size).toBe(1);

  expect(all).toContain('expected 1 to be 2');
  expect(all).toContain('Warning FailedScheduling Pod default/stuck');
  expect(all).toContain('default/stuck Pending: Unschedulable');
  expect(all).toContain('reconcile 42 failed');
  const logs = all.match(/^Logs: (.*)$/m)[1];
  expect(readFileSync(join(logs, 'kube-scheduler.log'), 'utf8')).not.toBe('');
  expect(readFileSync(join(logs, 'spawned-1.log'), 'utf8')).toBe('reconcile 42 failed\n');

  expect(listClusterNames()).toEqual([]);
  await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
});

test('concurrent tests have a cluster each, also in worker threads', async () => {
  const directory = suite(
    { pool: 'threads' },
    {
      'a.test.js': `
        let arrived = 0;
        test.concurrent.for([1, 2])('meets the other', async (_, { cluster }) => {
          await use(cluster);
          arrived++;
          await vi.waitUntil(() => arrived === 2, 50000);
        });`,
    },
  );
  expect((await runVitest(directory, ['run'])).all).toContain('2 passed');
  expect(new Set(used(directory)).size).toBe(2);
  await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
});

test('a watch rerun has the same cluster, which goes when vitest is killed in the middle of a test', async () => {
  const directory = suite({}, { 'a.test.js': `test('first', ({ cluster }) => use(cluster));` });
  const watching = runVitest(directory, ['watch']);
  let output = '';
  watching.stdout.on('data', (chunk) => (output += chunk));
  await expect.poll(() => output, { timeout: 120_000 }).toContain('Waiting for file changes');

  const hanging = `test('hangs', async ({ cluster }) => { await use(cluster); await new Promise((end) => setTimeout(end, 25000)); });`;
  appendFileSync(join(directory, 'a.test.js'), hanging);
  await expect.poll(() => used(directory), { timeout: 120_000 }).toHaveLength(3);
  expect(new Set(used(directory)).size).toBe(1);

  watching.kill('SIGKILL');
  await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
});

test('without the plugin, a test says how to add it', async () => {
  const directory = createProject({ 'a.test.js': `${HEADER}\ntest('needs one', ({ cluster }) => use(cluster));` });
  expect((await runVitest(directory, ['run'])).all).toContain("import { kubeling } from 'kubeling/vitest/plugin'");
});
