import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { DURATION_PATTERN, parseDuration, parseQuantity } from './units.ts';

test.each([
  ['2', 2],
  ['500m', 0.5],
  ['.5', 0.5],
  ['250000n', 0.00025],
  ['1.5Gi', 1.5 * 2 ** 30],
  ['1E', 1e18],
  ['1E3', 1000],
  ['lots', Number.NaN],
])('the quantity %s is %d', (text, expected) => {
  expect(parseQuantity(text)).toBe(expected);
});

test('the parts of a duration add up', async () => {
  await fc.assert(
    fc.property(fc.nat(99), fc.nat(99), fc.nat(99), fc.nat(999), (h, m, s, ms) => {
      const text = `${h}h${m}m${s}s${ms}ms`;
      expect(text).toMatch(DURATION_PATTERN);
      expect(parseDuration(text)).toBe(((h * 60 + m) * 60 + s) * 1000 + ms);
    }),
    { seed: 1 },
  );
});
