import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { KubelingError, UsageError } from '../support/errors.ts';
import { handleLine, UnknownMethodError } from './json-rpc.ts';
import { readLines } from './lines.ts';

const OPTIONS = { seed: 1, numRuns: 50 };
const respond = async (request: unknown, dispatch = (_method, params) => params) =>
  JSON.parse((await handleLine(JSON.stringify(request), dispatch)) ?? 'null');

test('lines are the same for any chunk size', async () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom('a', '\r', '\u2028', 'é', '😀') }));
  await fc.assert(
    fc.property(lines, fc.integer({ min: 1, max: 9 }), async (expected, size) => {
      const text = expected.map((line) => `${line}\n`).join('');
      const chunks = text.match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];
      expect(await Array.fromAsync(readLines(chunks, 100))).toEqual(expected);
    }),
    OPTIONS,
  );
});

test('a line past the limit is rejected before it ends', async () => {
  const chunks = (function* () {
    while (true) yield 'abc';
  })();
  await expect(Array.fromAsync(readLines(chunks, 10))).rejects.toThrow('limit of 10 characters');
});

test('any text or JSON value that is not a request gets an error response', async () => {
  await fc.assert(
    fc.property(fc.oneof(fc.string(), fc.json()), async (line) => {
      const response = await handleLine(line, () => expect.unreachable());
      if (line.trim()) expect([-32700, -32600]).toContain(JSON.parse(response).error.code);
      else expect(response).toBeUndefined();
    }),
    OPTIONS,
  );
});

test('a request gets its id, and a notification no response', async () => {
  const request = { jsonrpc: '2.0', method: 'echo', params: { a: 1 } };
  expect(await respond({ ...request, id: 'x' })).toEqual({ jsonrpc: '2.0', id: 'x', result: { a: 1 } });
  expect(await respond({ ...request, id: 0 }, () => undefined)).toEqual({ jsonrpc: '2.0', id: 0, result: null });
  expect(await respond(request)).toBeNull();
});

test.each([
  [new UnknownMethodError('text'), -32601],
  [new UsageError('text'), -32602],
  [new KubelingError('text'), -32000],
  [new TypeError('text'), -32603],
])('%o has the code %i', async (error, code) => {
  const response = await respond({ jsonrpc: '2.0', id: 1, method: 'fail' }, () => Promise.reject(error));
  expect(response.error).toMatchObject({ code, message: expect.stringContaining('text') });
});
