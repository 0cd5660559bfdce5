import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { bool, bytes, defineMessage, double, optional, repeated, splitMessages, string, uint } from './protobuf.ts';

const Item = defineMessage({ data: [1, bytes], isSet: [5000, bool] });
const Sample = defineMessage({
  count: [1, uint],
  name: [2, string],
  item: [3, optional(Item)],
  ratio: [4, double],
  numbers: [17, repeated(uint)],
});

test('encodes the wire format', () => {
  const encoded = Sample.encode({ count: 150, name: 'hi', item: undefined, numbers: [1, 2] });
  expect(encoded.toString('hex')).toBe('08960112026869880101880102');
});

test('decodes every message that it encoded', async () => {
  const item = fc.record({ data: fc.uint8Array({ maxLength: 300 }).map(Buffer.from), isSet: fc.boolean() });
  const sample = fc.record({
    count: fc.maxSafeNat(),
    name: fc.string({ unit: 'grapheme' }),
    item: fc.option(item, { nil: undefined }),
    ratio: fc.double({ noNaN: true }),
    numbers: fc.array(fc.maxSafeNat()),
  });
  const property = fc.property(sample, (fields) => void expect(Sample.decode(Sample.encode(fields))).toEqual(fields));
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('patch keeps the fields that its schema omits', () => {
  const patched = defineMessage({ name: [2, string] }).patch(Sample.encode({ count: 1, ratio: 0.5, numbers: [2] }), {
    name: 'a',
  });
  expect(patched).toEqual(Sample.encode({ count: 1, name: 'a', ratio: 0.5, numbers: [2] }));
});

test('splits length-prefixed messages', () => {
  expect(splitMessages(Buffer.from('\x02ab\x00\x01c')).map(String)).toEqual(['ab', '', 'c']);
  expect(() => splitMessages(Buffer.from('\x02a'))).toThrow(RangeError);
});

test('rejects a truncated message', () => {
  const encoded = Sample.encode({ name: 'x'.repeat(200) });
  for (const length of [1, 2, 100]) expect(() => Sample.decode(encoded.subarray(0, length))).toThrow(RangeError);
});
