import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createStoredEntry } from '../../test/support/stored.ts';
import { getResourcePrefix } from '../etcd/keys.ts';
import { groupByOwnerDepth, groupIntoTransactions } from './revert.ts';

const KIB = 1024;
const bytes = Buffer.alloc(1500 * KIB);

test('a transaction has one key of a resource at most, and is small unless one value is not', async () => {
  const put = fc.record({
    prefix: fc.constantFrom('pods', 'services/specs', 'services/endpoints', 'a.io/pods'),
    size: fc.nat(bytes.length),
  });
  const property = fc.property(fc.array(put, { maxLength: 40 }), (puts) => {
    const steps = puts.map(({ prefix, size }, index) => ({
      operation: { key: `/registry/${prefix}/${index}`, value: bytes.subarray(0, size) },
    }));
    const transactions = groupIntoTransactions(steps).map((each) => each.map(({ operation }) => operation));
    const keys = transactions.flat().map(({ key }) => key);
    expect(keys.sort()).toEqual(steps.map(({ operation }) => operation.key).sort());
    for (const operations of transactions.filter(({ length }) => length > 1)) {
      expect(new Set(operations.map(({ key }) => getResourcePrefix(key))).size).toBe(operations.length);
      expect(operations.reduce((sum, { value }) => sum + value.length, 0)).toBeLessThanOrEqual(1024 * KIB);
    }
  });
  await fc.assert(property, { seed: 1 });
});

const listLevels = (ownersByUid: Record<string, string[]>) =>
  groupByOwnerDepth(
    Object.entries(ownersByUid).map(([uid, owners]) => ({ key: uid, live: createStoredEntry(uid, { owners }) })),
  ).map((level) => level.map(({ key }) => key));

test('an owner is deleted before its dependents, and a cycle of owners last', () => {
  expect(listLevels({ pod: ['set'], set: ['deployment'], deployment: [], orphan: ['kept'] })).toEqual([
    ['deployment', 'orphan'],
    ['set'],
    ['pod'],
  ]);
  expect(listLevels({ a: ['b'], b: ['a'], c: [] })).toEqual([['c'], ['a', 'b']]);
});
