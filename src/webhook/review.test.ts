import * as fc from 'fast-check';
import { applyPatch } from 'rfc6902';
import { expect, test } from 'vitest';
import { createJsonPatch, runReview } from './review.ts';

const plain = (value: unknown) => JSON.parse(JSON.stringify(value));

test('the patch leads from any object to any other', async () => {
  const key = fc.constantFrom('a', 'b', 'a/b', '~0', '-', '0', 'é');
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 1, '', 'x', false),
      fc.array(tie('value'), { maxLength: 3 }),
      tie('object'),
    ),
    object: fc.dictionary(key, tie('value'), { maxKeys: 3 }),
  }));
  const property = fc.property(object, object, (before, after) => {
    const patched = plain(before);
    expect(applyPatch(patched, plain(createJsonPatch(plain(before), after))).filter(Boolean)).toEqual([]);
    expect(patched).toEqual(plain(after));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a change to a long list is one step', () => {
  const items = Array.from({ length: 20_000 }, (_, index) => ({ index }));
  expect(createJsonPatch({ items }, { items: items.slice(1) })).toHaveLength(1);
});

test('keys that are also names of JavaScript are ordinary keys', () => {
  const data = { constructor: 'a', toString: 'b' };
  expect(createJsonPatch({ data: {} }, { data }).map(({ op, path }) => `${op} ${path}`)).toEqual([
    'add /data/constructor',
    'add /data/toString',
  ]);
});

test.each([
  ['an untouched object', true, { object: { a: 1 }, oldObject: null }, () => {}],
  ['a deletion', true, { object: null, oldObject: { a: 1 } }, (old) => delete old.a],
  ['a validator', false, { object: { a: 1 }, oldObject: null }, (object) => delete object.a],
])('%s produces no patch', async (_what, mutates, objects, handle) => {
  expect(await runReview({ mutates, handle }, { uid: '1', ...objects } as never)).toEqual({ uid: '1', allowed: true });
});
