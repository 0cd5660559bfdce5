import { globSync, mkdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { installClientTools } from '../../scripts/client-tools.ts';
import { copyToScratch, INCOMPATIBLE_SERVERS, linkKubeling, prependKubelingScript } from '../support/client-project.ts';
import { projectRoot } from '../support/kubeling.ts';
import { CLEANUP_TIMEOUT, findTraces } from '../support/owners.ts';
import { expectNoTracesAfterKill } from './kill.ts';

const env = { ...(await installClientTools('go')), TMPDIR: process.env.KUBELING_TEST_SCRATCH };
const cwd = linkKubeling(copyToScratch('testdata/clients/go'));
const runGoTest = (args: string[], options = {}) =>
  execa('go', ['test', ...args], { cwd, env, all: true, reject: false, ...options });

describe('one go test of several packages', () => {
  const results = new Map<string, { action?: string; output: string }>();
  const getClusterName = (name: string) => /cluster=(\S+)/.exec(results.get(name).output)[1];

  beforeAll(async () => {
    mkdirSync(join(cwd, 'out'));
    const packages = ['./a_features', './b_shared', './c_panic', './d_timeout', './e_after'];
    const { stdout, all } = await runGoTest([
      '-json',
      '-p=1',
      '-parallel=2',
      '-artifacts',
      '-outputdir=out',
      ...packages,
    ]);
    for (const { Test, Action, Output = '' } of stdout.split('\n').map((line) => JSON.parse(line))) {
      const result = results.getOrInsert(Test, { output: '' });
      result.output += Output;
      if (['pass', 'fail'].includes(Action)) result.action = Action;
    }
    expect(results.has('TestAfterTimeout'), all).toBe(true);
  });

  test.each(['TestCheckpoints', 'TestSpawn', 'TestParallel', 'TestNextPackage', 'TestAfterTimeout'])(
    '%s passes',
    (name) => {
      expect(results.get(name).action, results.get(name).output).toBe('pass');
      expect(results.get(name).output).not.toContain('diagnosis');
    },
  );

  test.each([
    ['TestAssertionFails', /diagnosis of the cluster.*is running.*\| reconciling.*Logs: /s],
    ['TestOperatorCrashes', /diagnosis of the cluster.*An operator exited unexpectedly.*\| nil pointer/s],
    ['TestResetFails', /features_test\.go:\d+: kubeling: An operator exited unexpectedly/],
    ['TestInvalidConfig', /nodse is not a known field\. Did you mean nodes/],
    ['TestPanics', /cluster=.*panic: on purpose/s],
  ])('%s fails', (name, expected) => {
    expect(results.get(name)).toEqual({ action: 'fail', output: expect.stringMatching(expected) });
  });

  test('parallel tests have a cluster each, and the next package reuses one', () => {
    const names = ['TestParallel/first', 'TestParallel/second'].map(getClusterName);
    expect(names[0]).not.toBe(names[1]);
    expect(names).toContain(getClusterName('TestCheckpoints'));
    expect(names).toContain(getClusterName('TestNextPackage'));
    expect(results.get('TestTimesOut').output).toContain('panic: test timed out');
  });

  test('-artifacts has the logs of a failed test', () => {
    expect(globSync('out/**/TestAssertionFails-*/kube-apiserver.log', { cwd })).toHaveLength(1);
  });

  test('nothing is left', () => expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]));
});

test('go test does not cache the result of a test that leased a cluster', async () => {
  await runGoTest(['./b_shared', './unrelated']);
  expect((await runGoTest(['./b_shared', './unrelated'])).stdout).toMatch(
    /^ok\s+suite\/b_shared\s+[\d.]+s\nok\s+suite\/unrelated\s+\(cached\)$/,
  );
});

test('SIGKILL of go test leaves nothing', () => expectNoTracesAfterKill(['go', 'test', './hold'], { cwd, env }));

test('the example passes, with kubeling on PATH', async () => {
  const options = { cwd: join(projectRoot, 'examples/go'), env: { ...env, PATH: prependKubelingScript(env.PATH) } };
  const { all } = await runGoTest(['-v', './...'], options);
  expect(all.match(/^--- \w+/gm), all).toEqual(Array(3).fill('--- PASS'));
});

describe('without a kubeling in node_modules', () => {
  beforeAll(() => rmSync(join(cwd, 'node_modules/.bin'), { recursive: true }));

  test('the error says how to install it', async () => {
    const { all } = await runGoTest(['./b_shared'], { env: { ...env, PATH: env.PATH.split(delimiter)[0] } });
    expect(all).toMatch(/kubeling is neither on PATH nor in a node_modules.*Run: npm install --save-dev kubeling/);
  });

  test.each(INCOMPATIBLE_SERVERS)('the error says that the one on PATH %s', async (_, script, expected) => {
    const { all } = await runGoTest(['./b_shared'], { env: { ...env, PATH: prependKubelingScript(env.PATH, script) } });
    expect(all).toContain(expected);
  });
});
