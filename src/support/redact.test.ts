import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { sanitizeMessage } from './errors.ts';
import { redactLogRecord, redactSecrets } from './redact.ts';

test('a rejected patch is redacted whatever its values contain, also when klog quotes the message', async () => {
  const values = fc.array(fc.constantFrom('"', '\\', ': ', '\n', '}', 'x')).map((parts) => parts.join(''));
  const property = fc.property(values, (value) => {
    for (const patch of [JSON.stringify({ data: { pin: `${value}hunter2${value}` } }), `map[pin:${value}hunter2]`]) {
      const message = `patch: Invalid value: ${JSON.stringify(patch)}: unknown field "bogus"`;
      expect(redactSecrets(message)).toBe('patch: Invalid value: (redacted): unknown field "bogus"');
      expect(redactSecrets(`err=${JSON.stringify(message)}`)).not.toContain('hunter2');
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the input excerpt in an old apiserver's decoding error is redacted", () => {
  const prefix = 'v1.Secret.StringData: ReadString: expects " or n, but found 9, error found in ';
  const excerpt = '#10 byte of ...|":{"pin":918273645}}|..., bigger context ...|"stringData":{"pin":918273645}}|...';
  expect(redactSecrets(prefix + excerpt)).toBe(`${prefix}(redacted)`);
});

test('sanitizing is idempotent and leaves no control character but tab and line feed', async () => {
  const property = fc.property(fc.string({ unit: 'binary-ascii' }), (text) => {
    const sanitized = sanitizeMessage(`\x9b${text}`);
    expect(sanitized).not.toMatch(/(?![\t\n])\p{Cc}/u);
    expect(sanitizeMessage(sanitized)).toBe(sanitized);
  });
  await fc.assert(property, { seed: 1 });
});

test.each([
  'failed to create typed patch object (default/c; /v1, Kind=ConfigMap): .data.port: expected string, got &{80}',
  'GET https://registry.example/v2/image@sha256:0 as user@example.com',
  '{"revision": 9007199254740993}',
  '{truncated',
])('a record without secrets is unchanged: %s', (record) => {
  expect(redactLogRecord(record)).toBe(record);
});
