import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { pod } from '../support/objects.ts';
import { CLEANUP_TIMEOUT, findProcessesWith, findTraces } from '../support/owners.ts';

function startServer() {
  const server = kubeling(['serve', '--stdio'], { reject: false, buffer: false });
  onTestFinished(() => void server.kill('SIGKILL'));
  const pending = [];
  createInterface({ input: server.stdout }).on('line', (line) => pending[JSON.parse(line).id](JSON.parse(line)));
  const call = (method: string, params = {}) => {
    const { promise, resolve } = Promise.withResolvers();
    server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: pending.push(resolve) - 1, method, params })}\n`);
    return promise;
  };
  return { server, call };
}

test('invalid requests get errors that name the cause', async () => {
  const { call } = startServer();
  const expectError = async (method: string, params: object, code: number, text: string) =>
    expect((await call(method, params)).error).toMatchObject({ code, message: expect.stringContaining(text) });
  await expectError('lease', {}, -32602, 'The first request must be initialize');
  await expectError('initialize', { protocolVersion: 0, other: 1 }, -32602, 'Upgrade the client');
  await expectError('initialize', { protocolVersion: 1, runnerPid: 2 ** 30 }, -32602, 'not a running process');
  expect((await call('initialize', { protocolVersion: 1 })).result).toMatchObject({ protocolVersion: 1 });
  await expectError('constructor', {}, -32601, 'has no method constructor');
  await expectError('apply', { lease: 1 }, -32602, 'manifests is missing');
  await expectError('reset', { lease: 1 }, -32602, 'There is no lease 1');
});

test('a release cancels pending requests and reports an unmatched rule, and the end of the input deletes everything', async () => {
  const { server, call } = startServer();
  await call('initialize', { protocolVersion: 1 });
  const first = (await call('lease')).result;
  await call('simulate', { lease: first.lease, rule: { image: 'absent', outcome: 'crash-loop' } });
  const waiting = call('waitFor', { lease: first.lease, ref: 'pod/absent', options: { timeout: '1h' } });
  await call('apply', { lease: first.lease, manifests: pod('leftover') });
  expect((await call('release', { lease: first.lease })).result.failure).toContain('never matched a pod');
  expect((await waiting).error.message).toContain('was released');
  expect((await call('apply', { lease: first.lease, manifests: pod('late') })).error.message).toContain('no lease');

  const { lease, name } = (await call('lease')).result;
  expect(name).toBe(first.name);
  expect((await call('list', { lease, kind: 'pods' })).result).toEqual([]);
  const tag = createScratchDirectory();
  await call('spawn', { lease, command: ['sh', '-c', 'sleep 600; true', tag] });
  expect(findProcessesWith(tag)).not.toEqual([]);
  server.stdin.end();
  expect((await server).exitCode).toBe(0);
  await expect.poll(() => [...findTraces(), ...findProcessesWith(tag)], CLEANUP_TIMEOUT).toEqual([]);
});
