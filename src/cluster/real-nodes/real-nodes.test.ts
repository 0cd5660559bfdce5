import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../support/errors.ts';
import { parseElf, wrapBinary } from './binary-image.ts';
import { normalizeLoadedReference, readArchiveImages } from './image-archive.ts';
import { hasImage } from './images.ts';
import { allocatePodCidrs } from './node-objects.ts';

test.each([
  ['app', 'docker.io/library/app:latest'],
  ['team/app:dev', 'docker.io/team/app:dev'],
  ['index.docker.io/app:1', 'docker.io/library/app:1'],
  ['localhost/app:dev', 'localhost/app:dev'],
  ['registry:5000/a/b_c', 'registry:5000/a/b_c:latest'],
])('the image %s is %s', (reference, expected) => {
  expect(normalizeLoadedReference(reference)).toBe(expected);
});

test('a reference is rejected, or has a normal form that stays', async () => {
  const parts = fc.array(fc.constantFrom('a', 'B', '0', '.', '/', ':', '-', '_', '@', ' ', 'localhost', 'docker.io'));
  const property = fc.property(parts, (each) => {
    let normal: string;
    try {
      normal = normalizeLoadedReference(each.join(''));
    } catch (error) {
      return error instanceof UsageError;
    }
    return normalizeLoadedReference(normal) === normal;
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('no damaged ELF header throws', async () => {
  const property = fc.property(fc.uint8Array({ minLength: 40, maxLength: 150, size: 'max' }), (bytes) => {
    parseElf(Buffer.concat([Buffer.from('\x7fELF\x02\x01', 'latin1'), bytes]));
  });
  await fc.assert(property, { seed: 1 });
});

test.runIf(process.platform === 'linux')('a wrapped executable reads back with its ID', async () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'kubeling-image-'));
  const { images, writeArchive } = await wrapBinary('/bin/true', 'docker.io/library/true:1');
  await writeArchive(join(directory.path, 'image.tar'));
  expect(await readArchiveImages(join(directory.path, 'image.tar'))).toEqual(images);
});

test('a node has an image only if its name leads to that ID', () => {
  const listing = ['REF TYPE DIGEST', 'app:dev json sha256:m2', 'sha256:c1 json sha256:m1', 'sha256:c2 json sha256:m2'];
  const check = (id: string, lines = listing) => hasImage(lines.join('\n'), { reference: 'app:dev', id });
  expect([check('sha256:c2'), check('sha256:m2'), check('sha256:c1')]).toEqual([true, true, false]);
  expect(check('sha256:m2', listing.slice(0, 3))).toBe(false);
});

test('pod CIDRs come from the end of the subnet, and skip those in use', () => {
  const networking = { podSubnet: '10.0.0.0/22', serviceSubnet: '10.96.0.0/16', nodeCidrMaskSize: 24 };
  expect(allocatePodCidrs(networking, ['10.0.2.0/25'], 3)).toEqual(['10.0.3.0/24', '10.0.1.0/24', '10.0.0.0/24']);
  expect(() => allocatePodCidrs(networking, ['10.0.0.0/23'], 3)).toThrow('for 2 more nodes, not 3');
});
