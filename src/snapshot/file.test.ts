import { mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { createState, createStoredEntry } from '../../test/support/stored.ts';
import { readStateFile, writeStateFile } from './file.ts';

const directory = mkdtempSync(join(tmpdir(), 'kubeling-file-'));
afterAll(() => rmSync(directory, { recursive: true }));

const file = join(directory, 'a.snapshot');
const origin = { clusterId: 'c', kubeVersion: '1.34.3', serviceSubnet: 's', podSubnet: 'p', revision: 7 };
const saved = {
  origin,
  entries: createState({
    'pods/a/é': createStoredEntry('1'),
    'events/a/b': { ...createStoredEntry('2'), expires: true },
  }),
};
const write = (content = saved) => writeStateFile(file, content, { durable: false });
const read = () => readStateFile(file, 'Try another.');

test('a state round-trips through a file that only its owner can read', async () => {
  writeFileSync(file, 'older', { mode: 0o644 });
  write();
  expect(await read()).toEqual(saved);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('any flipped bit and any truncation is rejected', async () => {
  write();
  const whole = readFileSync(file);
  const property = fc.property(fc.nat(whole.length - 1), fc.nat(8), async (at, bit) => {
    const damaged = Buffer.from(whole);
    damaged[at] ^= 1 << bit;
    writeFileSync(file, bit === 8 ? whole.subarray(0, at) : damaged);
    await expect(read()).rejects.toThrow(/damaged.*Try another|format version/);
  });
  await fc.assert(property, { seed: 1 });
});

test('a newer format, a key outside the registry, a huge file and a missing one each have their own message', async () => {
  writeFileSync(file, 'kubeling-snapshot 2 whatever\n');
  await expect(read()).rejects.toThrow('format version 2, and this kubeling reads version 1. Upgrade kubeling.');
  write({ origin, entries: new Map([['compact_rev_key', createStoredEntry('1')]]) });
  await expect(read()).rejects.toThrow('a key outside /registry/');
  write({ ...saved, origin: { ...origin, kubeVersion: undefined } });
  await expect(read()).rejects.toThrow('no valid field origin.kubeVersion');
  truncateSync(file, 2 ** 30 + 1);
  await expect(read()).rejects.toThrow('larger than the limit of 1024 MiB');
  rmSync(file);
  await expect(read()).rejects.toThrow('there is no such file');
});
