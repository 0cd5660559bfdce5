import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { getJson, getPids, getStateDirectory, getStatus } from '../support/inspect.ts';
import { cliPath, createScratchDirectory, kubeling } from '../support/kubeling.ts';

const WAIT_OPTIONS = { timeout: 20_000 };

describe('beside a running cluster', () => {
  beforeAll(async () => void (await kubeling(['create', 'cluster'])));

  test('each kind of damaged record is listed and deleted', async () => {
    const contents = { empty: '', array: '[]', nothing: 'null', partial: '{"version":1}', missing: undefined };
    for (const [name, content] of Object.entries(contents)) {
      mkdirSync(getStateDirectory(name));
      writeFileSync(
        join(getStateDirectory(name), content === undefined ? 'binary.json' : 'cluster.json'),
        content ?? '{}',
      );
    }
    const statuses = Object.fromEntries((await getJson('clusters')).map(({ name, status }) => [name, status]));
    const names = Object.keys(contents);
    expect(statuses).toEqual({ default: 'running', ...Object.fromEntries(names.map((name) => [name, 'damaged'])) });
    for (const name of names) await kubeling(['delete', 'cluster', '--name', name]);
    expect(await getJson('clusters')).toMatchObject([{ name: 'default', status: 'running' }]);
  });

  test('deleting a copy of its directory does not delete it', async () => {
    mkdirSync(getStateDirectory('copy'));
    onTestFinished(() => rmSync(getStateDirectory('copy'), { recursive: true, force: true }));
    cpSync(join(getStateDirectory('default'), 'cluster.json'), join(getStateDirectory('copy'), 'cluster.json'));
    await expect(kubeling(['delete', 'cluster', '--name', 'copy'])).rejects.toThrow('belongs to the cluster "default"');
    expect(await getStatus('default')).toBe('running');
  });

  test('delete names the suspended command that holds the lock, and finishes once that ends', async () => {
    // With etcd suspended, reset keeps the lock.
    process.kill((await getPids('default')).etcd, 'SIGSTOP');
    const holder = kubeling(['reset'], { reject: false });
    onTestFinished(() => void holder.kill('SIGKILL'));
    await vi.waitUntil(() => readdirSync(join(process.env.KUBELING_HOME, 'locks')).length, WAIT_OPTIONS);
    holder.kill('SIGSTOP');
    const deletion = kubeling(['delete', 'cluster']);
    let stderr = '';
    deletion.stderr.on('data', (chunk) => {
      stderr += chunk;
    });
    const expected = `Waiting for the lock of the cluster default, held by process ${holder.pid} (node kubeling.js reset), which is suspended.`;
    await vi.waitFor(() => expect(stderr).toContain(expected), WAIT_OPTIONS);
    holder.kill('SIGKILL');
    expect((await deletion).stderr).toBe(expected);
    expect(existsSync(getStateDirectory('default'))).toBe(false);
  });
});

/** Runs a shell script, in which "$@" is kubeling and "$0" is a KUBELING_HOME on a tmpfs of this size. */
async function runOnSmallDisk(size: string, script: string) {
  const home = createScratchDirectory();
  const namespaces = [...(process.getuid() === 0 ? [] : ['--map-root-user']), '--mount'];
  const command = `mount -t tmpfs -o size=${size} none "$0" || exit; ${script}; "$@" delete cluster >&2`;
  const args = [...namespaces, 'sh', '-c', command, home, process.execPath, cliPath];
  const { stdout } = await execa('unshare', args, {
    env: { KUBELING_HOME: home, KUBECONFIG: join(createScratchDirectory(), 'config') },
  });
  return { stdout, expected: `The disk that holds ${home}/clusters/default is full` };
}

test('create names the path when etcd finds the disk full', async () => {
  const { stdout, expected } = await runOnSmallDisk('30m', '"$@" create cluster 2>&1');
  expect(stdout).toContain(expected);
});

test('commands that write through etcd name the path when the disk fills', async () => {
  const commands = ['scale node --replicas 500', 'reset', 'fail node node-0'];
  const runs = commands.map((command) => `"$@" ${command} 2>&1; echo "exit $?"`).join('; ');
  const script = `"$@" create cluster --timeout 20s >&2; cat /dev/zero > "$0/filler"; ${runs}`;
  const { stdout, expected } = await runOnSmallDisk('200m', script);
  expect(stdout.split(/^exit 1$/m)).toEqual([...commands.map(() => expect.stringContaining(expected)), '']);
  expect(stdout).not.toContain('Raise --timeout');
});
