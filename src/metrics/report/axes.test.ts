import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { computeTimeTicks, computeValueTicks } from './axes.ts';

test('ticks are round', () => {
  expect(computeValueTicks(93, { least: 1 })).toEqual([0, 20, 40, 60, 80, 100]);
  expect(computeValueTicks(0, { least: 1 })).toEqual([0, 1]);
  expect(computeValueTicks(260 * 2 ** 20, { least: 1024, binary: true }).map((tick) => tick / 2 ** 20)).toEqual([
    0, 100, 200, 300,
  ]);
  expect(computeTimeTicks(100)).toEqual([0, 30, 60, 90]);
});

test('an axis holds its peak in a few steps, at any scale', async () => {
  await fc.assert(
    fc.property(fc.double({ min: 0, max: 1e12, noNaN: true }), fc.boolean(), (peak, binary) => {
      const ticks = computeValueTicks(peak, { least: 0.001, binary });
      expect(ticks.at(-1)).toBeGreaterThanOrEqual(peak * (1 - 1e-9));
      expect(ticks.length).toBeLessThanOrEqual(7);
      expect(computeTimeTicks(peak).length).toBeLessThanOrEqual(6);
    }),
    { seed: 8 },
  );
});
