import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { convertFlagsToConfig, parseExtraArgs, parseFeatureGates } from './flag-config.ts';

test('an extra argument keeps its value whatever that holds', async () => {
  const property = fc.property(
    fc.stringMatching(/^[a-z][a-z.-]{0,8}[a-z]$/),
    fc.string({ unit: 'binary' }),
    (flag, value) => {
      expect(parseExtraArgs([`etcd=${flag}=${value}`])).toEqual({ etcd: { extraArgs: { [flag]: [value] } } });
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('extra arguments repeat and remove flags', () => {
  expect(parseExtraArgs(['a=x=1', 'a=--x=2', 'a=gone-', 'b=y='])).toEqual({
    a: { extraArgs: { x: ['1', '2'], gone: null } },
    b: { extraArgs: { y: [''] } },
  });
  expect(() => parseExtraArgs(['v=4'])).toThrow('Write COMPONENT=FLAG=VALUE');
});

test('feature gates read back as they were written', async () => {
  const property = fc.property(fc.dictionary(fc.stringMatching(/^[A-Z][A-Za-z]{0,9}$/), fc.boolean()), (gates) => {
    expect(
      parseFeatureGates([
        Object.entries(gates)
          .map((pair) => pair.join('='))
          .join(', '),
      ]),
    ).toEqual({ ...gates });
  });
  await fc.assert(property, { seed: 1 });
  expect(() => parseFeatureGates(['A=yes'])).toThrow('NAME=true or NAME=false');
});

test('a bare timeout is seconds, and a node count must be whole', () => {
  expect(convertFlagsToConfig({ timeout: '60' }).timeout).toBe('60s');
  expect(() => convertFlagsToConfig({ nodes: '1.5' })).toThrow('--nodes takes a whole number');
});
