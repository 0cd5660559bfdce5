import { expect, test } from 'vitest';
import { loadSettings } from '../config/load.ts';
import { buildSpecs } from './all.ts';

const packing = { binPacking: { enabled: true } };
const volcano = { admission: { volcano: true } };
const noScheduler = { components: { 'bin-packing-scheduler': { enabled: false } } };

test.each([
  [{}, '1.34.3', []],
  [packing, '1.18.8', ['bin-packing-scheduler', 'admission with packing']],
  [packing, '1.17.5', []],
  [{ ...packing, ...volcano }, '1.17.5', ['admission']],
  [{ ...packing, ...noScheduler }, '1.34.3', []],
])('%j on %s runs %j', async (config, kubernetes, expected) => {
  const releases = { kubernetes, etcd: '3.5.24' };
  const specs = buildSpecs({ settings: await loadSettings(config), ephemeral: false, releases, versions: {} });
  const described = specs
    .filter(({ name }) => /admission|packing/.test(name))
    .map(({ name, args }) => (args.join().includes('/pods/bin-packing') ? `${name} with packing` : name));
  expect(described).toEqual(expected);
});
