import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isRecord } from '../support/records.ts';
import { type FieldSet, nullifyOmittedFields } from './omitted-fields.ts';

const toFieldSet = (value: unknown): FieldSet =>
  Object.fromEntries(
    Object.entries(isRecord(value) ? value : {}).map(([key, child]) => [`f:${key}`, toFieldSet(child)]),
  );

test.each([
  ['an omitted field', { a: 1 }, { a: 1, b: { c: 1 } }, {}, { a: 1, b: null }],
  ['a nested field', { a: { b: 1 } }, { a: { b: 1, c: 1 } }, {}, { a: { b: 1, c: null } }],
  ['a map that is shared with another manager', {}, { a: { b: 1 } }, { a: { c: 1 } }, { a: { b: null } }],
  ['a field that another manager owns too', {}, { a: 1 }, { a: 1 }, {}],
])('%s', (_, value, own, other, expected) => {
  expect(nullifyOmittedFields(value, [toFieldSet(own)], [toFieldSet(other)])).toEqual(expected);
});

test('a value that omits nothing is unchanged', async () => {
  const property = fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (value) => {
    expect(nullifyOmittedFields(value, [toFieldSet(value)], [])).toEqual(value);
  });
  await fc.assert(property, { seed: 1 });
});
