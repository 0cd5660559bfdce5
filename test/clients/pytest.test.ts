import { globSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { installPytestPlugin } from '../../scripts/client-tools.ts';
import { copyToScratch, INCOMPATIBLE_SERVERS, linkKubeling, prependKubelingScript } from '../support/client-project.ts';
import { createScratchDirectory } from '../support/kubeling.ts';
import { CLEANUP_TIMEOUT, findTraces } from '../support/owners.ts';
import { expectNoTracesAfterKill } from './kill.ts';

const env = { ...(await installPytestPlugin(createScratchDirectory())), TMPDIR: process.env.KUBELING_TEST_SCRATCH };
const cwd = linkKubeling(copyToScratch('testdata/clients/python'));
const runPytest = (args: string[], options = {}) =>
  execa('pytest', args, { cwd, env, all: true, reject: false, ...options });

describe('one pytest session', () => {
  let output: string;
  let report: string;
  const getTestCase = (name: string) => report.split('<testcase ').find((text) => text.includes(`name="${name}"`));

  beforeAll(async () => {
    output = (await runPytest(['test_features.py', '-rA', '--junitxml=report.xml', '--kubeling-artifacts=out'])).all;
    report = readFileSync(join(cwd, 'report.xml'), 'utf8');
  });

  test('each test has one result, and one cluster serves them all', () => {
    expect(output).toMatch(/= 6 failed, 3 passed, 1 error in /);
    expect(output.match(/(?<=^PASSED .*::)\w+/gm)).toEqual(['test_checkpoints', 'test_spawn', 'test_after_timeout']);
    expect(new Set(output.match(/cluster=tmp-\w+/g)).size).toBe(1);
  });

  test.each([
    ['test_assertion_fails', /<failure.*kubeling diagnosis of tmp-.*is running.*\| reconciling.*Logs: /s],
    ['test_operator_crashes', /<failure.*An operator exited unexpectedly.*exited with code 2.*Logs: /s],
    ['test_component_crashes', /<failure.*etcd.*unexpectedly.*Components that are not running/s],
    ['test_own_lease_fails', /<failure.*An operator exited unexpectedly.*Logs: /s],
    ['test_stale_client_writes', /<failure.*A client from an earlier test.*kubectl/s],
    ['test_times_out', /<failure.*Timeout/],
    ['test_invalid_config', /<error.*nodse is not a known field\. Did you mean nodes/s],
  ])('%s fails', (name, expected) => expect(getTestCase(name)).toMatch(expected));

  test('--kubeling-artifacts has the logs of a failed test', () => {
    expect(globSync('out/*-test-assertion-fails-*/kube-apiserver.log', { cwd })).toHaveLength(1);
  });

  test('nothing is left', () => expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]));
});

test('under pytest-xdist, a worker that crashes fails only its own test', async () => {
  expect((await runPytest(['test_workers.py', '-n2'])).all).toMatch(/= 1 failed, 6 passed in /);
  await expect.poll(() => findTraces(), CLEANUP_TIMEOUT).toEqual([]);
});

test.each(['-n0', '-n1'])('SIGKILL of pytest %s leaves nothing', (workers) =>
  expectNoTracesAfterKill(['pytest', workers, 'test_hold.py'], { cwd, env }),
);

test('the example passes, with kubeling on PATH', async () => {
  const options = {
    cwd: join(copyToScratch('examples/pytest'), 'tests'),
    env: { ...env, PATH: prependKubelingScript(env.PATH) },
  };
  expect((await runPytest([], options)).all).toMatch(/= 3 passed in /);
});

describe('without a kubeling in node_modules', () => {
  beforeAll(() => rmSync(join(cwd, 'node_modules/.bin'), { recursive: true }));

  test('the error says how to install it', async () => {
    const { all } = await runPytest(['test_hold.py', '--tb=line'], {
      env: { ...env, PATH: env.PATH.split(delimiter)[0] },
    });
    expect(all).toMatch(/kubeling is neither on PATH nor in a node_modules.*Run: npm install --save-dev kubeling/);
  });

  test.each(INCOMPATIBLE_SERVERS)('the error says that the one on PATH %s', async (_, script, expected) => {
    const options = { env: { ...env, PATH: prependKubelingScript(env.PATH, script) } };
    expect((await runPytest(['test_hold.py', '--tb=line'], options)).all).toContain(expected);
  });
});
