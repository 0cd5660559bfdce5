import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCidr } from '../support/ip.ts';
import { AddressPool, getHostRange, listOverlappingBlocks } from './addresses.ts';

test('a pool never allocates an address twice, and fails only when full', async () => {
  await fc.assert(
    fc.property(fc.array(fc.option(fc.nat(), { freq: 2 }), { minLength: 40 }), (steps) => {
      const range = getHostRange(parseCidr('10.0.0.8/29'));
      const pool = new AddressPool();
      const allocated: string[] = [];
      for (const step of steps) {
        if (step !== null && allocated.length) {
          pool.release(allocated.splice(step % allocated.length, 1)[0]);
          continue;
        }
        const address = pool.allocate(range);
        expect(address === undefined).toBe(allocated.length === 5);
        if (address === undefined) continue;
        expect(allocated).not.toContain(address);
        expect(address).toMatch(/^10\.0\.0\.1[0-4]$/);
        allocated.push(address);
      }
    }),
    { seed: 1 },
  );
});

test('an address that two objects have is free only when both release it', () => {
  const pool = new AddressPool();
  const range = getHostRange(parseCidr('fd00::/126'));
  pool.retain('fd00::2');
  pool.retain('fd00::2');
  pool.release('fd00::2');
  expect(pool.allocate(range)).toBeUndefined();
  pool.release('fd00::2');
  expect(pool.allocate(range)).toBe('fd00::2');
});

test('allocateAll retains nothing if one family is exhausted', () => {
  const pool = new AddressPool();
  const ranges = ['10.0.0.0/24', 'fd00::/126'].map(parseCidr).map(getHostRange);
  expect(pool.allocateAll(ranges)).toEqual(['10.0.0.2', 'fd00::2']);
  expect(pool.allocateAll(ranges)).toEqual([]);
  expect(pool.size).toBe(2);
});

test.each([
  ['10.128.2.0/23', ['10.128.2.0', '10.128.3.0']],
  ['10.128.2.64/26', ['10.128.2.0']],
  ['10.0.0.0/24', []],
])("a user's pod CIDR %s overlaps the blocks %j", (range, expected) => {
  const subnet = { ...parseCidr('10.128.0.0/9'), step: 256n };
  expect(listOverlappingBlocks(subnet, parseCidr(range))).toEqual(expected);
});
