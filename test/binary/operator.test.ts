import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { afterAll, expect, test } from 'vitest';
import { createScratchDirectory, kubectl } from '../support/kubeling.ts';
import { CLEANUP_TIMEOUT, findProcessesWith, startOwner } from '../support/owners.ts';
import { kubectlPath, WEBHOOK, WEBHOOK_OPERATOR } from '../support/refusing-operator.ts';

const cluster = await createCluster();
afterAll(() => cluster.delete());

const node = (source: string, ...args: string[]) => [process.execPath, '-e', source, ...args];
const IDLE = 'console.log("up"); setInterval(() => {}, 1000)';

test('text is split like a shell command, but nothing is expanded', async () => {
  const cwd = createScratchDirectory();
  const operator = await cluster.spawn(`sh -c 'echo "$0|$GREETING|$KUBECONFIG|$PWD"; exit 4' "$HOME é *"`, {
    cwd,
    env: { GREETING: 'hello' },
  });
  expect(await operator.exited()).toBe(4);
  expect(operator.output()).toBe(`$HOME é *|hello|${cluster.kubeconfigPath}|${cwd}\n`);
});

test('reset terminates an operator and its children first, even those that ignore SIGTERM', async () => {
  const marker = join(createScratchDirectory(), 'marker');
  const stubborn = node(`process.on('SIGTERM', () => console.log('ignored')); ${IDLE}`, marker);
  const parent = await cluster.spawn(['sh', '-c', '"$@" & wait', 'sh', ...stubborn], { ready: 'up', grace: '1s' });
  const polite = await cluster.spawn(node(`process.on('SIGTERM', () => process.exit(0)); ${IDLE}`), { ready: /^up$/m });
  expect(findProcessesWith(marker)).toHaveLength(2);
  await cluster.reset();
  expect(findProcessesWith(marker)).toEqual([]);
  expect([parent.exitCode, parent.output(), polite.exitCode]).toEqual([143, 'up\nignored\n', 0]);
});

test('SIGKILL to the process that spawned an operator ends it and its children', async () => {
  const marker = join(createScratchDirectory(), 'marker');
  const command = ['sh', '-c', '"$@" & wait', 'sh', ...node(IDLE, marker)];
  const owner = startOwner(`
    import { openCluster } from 'kubeling';
    const cluster = await openCluster('${cluster.name}');
    console.log((await cluster.spawn(${JSON.stringify(command)}, { ready: 'up' })).pid);
    setInterval(() => {}, 1000);`);
  await owner.next();
  expect(findProcessesWith(marker)).toHaveLength(3);
  process.kill(-owner.pid, 'SIGKILL');
  await expect.poll(() => findProcessesWith(marker), CLEANUP_TIMEOUT).toEqual([]);
});

test('a child that is left behind with its output elsewhere ends too', async () => {
  const marker = join(createScratchDirectory(), 'marker');
  const operator = await cluster.spawn(['sh', '-c', '"$@" >/dev/null 2>&1 &', 'sh', ...node(IDLE, marker)]);
  await operator.exited();
  await expect.poll(() => findProcessesWith(marker), CLEANUP_TIMEOUT).toEqual([]);
});

test('an operator that never gets ready fails with its own output', async () => {
  await expect(cluster.spawn(node('console.error("bad flag"); process.exit(2)'), { ready: 'up' })).rejects.toThrow(
    /exited with code 2, and printed:\n {2}\| bad flag/,
  );
  await expect(cluster.spawn('sleep 1000', { ready: 'up', timeout: 50 })).rejects.toThrow('50 ms passed');
});

test("an operator's own webhooks reach it", async () => {
  const program = join(createScratchDirectory({ 'operator.mjs': WEBHOOK_OPERATOR }), 'operator.mjs');
  const operator = await cluster.spawn([process.execPath, program, kubectlPath], { webhooks: WEBHOOK });
  await operator.exited();
  expect(operator.output()).toContain('denied the request: not today');
});

test('invalid commands and options are rejected', async () => {
  await expect(cluster.spawn('no-such-program --flag')).rejects.toThrow('Cannot run no-such-program');
  await expect(cluster.spawn('')).rejects.toThrow('must not be empty');
  await expect(cluster.spawn('echo "unclosed')).rejects.toThrow('Cannot split');
  await expect(cluster.spawn('true', { cwd: '/no/such/folder' })).rejects.toThrow('does not exist');
  await expect(cluster.spawn('true', { serviceAcount: 'a' })).rejects.toThrow('serviceAccount');
});

test('a flood of output neither blocks an operator nor is kept whole', async () => {
  const operator = await cluster.spawn(['sh', '-c', 'yes | head -c 20000000; echo end'], {
    ready: 'end',
    allowExit: true,
  });
  expect(operator.output()).toHaveLength(4_000_000);
});

test("kubeconfigFor has an account's name and groups, or a user's", async () => {
  const whoami = async (identity) => {
    const args = ['--kubeconfig', await cluster.kubeconfigFor(identity), 'auth', 'whoami', '-o', 'json'];
    return JSON.parse(await kubectl(cluster, args)).status.userInfo;
  };
  const account = await whoami({ serviceAccount: 'default' });
  expect(account.username).toBe('system:serviceaccount:default:default');
  expect(account.groups.toSorted()).toEqual([
    'system:authenticated',
    'system:serviceaccounts',
    'system:serviceaccounts:default',
  ]);
  expect(await whoami({ user: 'Zoë', groups: ['dev'] })).toMatchObject({
    username: 'Zoë',
    groups: ['dev', 'system:authenticated'],
  });
});

test('reset terminates a child that has called setsid', async () => {
  const marker = join(createScratchDirectory(), 'marker');
  await cluster.spawn(['sh', '-c', 'setsid "$@" & wait', 'sh', ...node(IDLE, marker)], { ready: 'up' });
  expect(findProcessesWith(marker)).toHaveLength(2);
  await cluster.reset();
  expect(findProcessesWith(marker)).toEqual([]);
});
