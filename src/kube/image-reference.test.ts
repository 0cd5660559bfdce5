import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { listImageAliases, normalizeImageReference, validateImageReference } from './image-reference.ts';

const DIGEST = `sha256:${'0'.repeat(64)}`;

test.each([
  ['nginx', 'docker.io/library/nginx:latest'],
  ['bitnami/redis:7.4-debian_12', 'docker.io/bitnami/redis:7.4-debian_12'],
  ['index.docker.io/nginx:1', 'docker.io/library/nginx:1'],
  ['localhost/a__b/c--d', 'localhost/a__b/c--d:latest'],
  ['Registry:5000/app:V1', 'Registry:5000/app:V1'],
  ['[fd00::1]:5000/app', '[fd00::1]:5000/app:latest'],
  [`quay.io/app:1@${DIGEST}`, `quay.io/app@${DIGEST}`],
])('%s is valid, and normalizes to %s', (image, expected) => {
  expect(validateImageReference(image)).toBeUndefined();
  expect(normalizeImageReference(image)).toBe(expected);
});

test.each(['', ':1', '/app', 'app/', 'a//b', 'app:1:2', 'app:1+2', 'App', 'app@', `app@${DIGEST}0`, 'a'.repeat(300)])(
  '%j is invalid',
  (image) => expect(validateImageReference(image)).toBeTypeOf('string'),
);

test('a valid reference is an alias of its normalized form, and normalization is idempotent', async () => {
  const reference = fc.stringMatching(/^((docker\.io|a\.b:1|localhost)\/)?(library\/|x\/)?[a-c._:/-]{1,6}$/);
  await fc.assert(
    fc.property(reference, (image) => {
      fc.pre(validateImageReference(image) === undefined);
      const normalized = normalizeImageReference(image);
      expect(normalizeImageReference(normalized)).toBe(normalized);
      expect(listImageAliases(normalized)).toContain(image);
    }),
    { seed: 1, numRuns: 200 },
  );
});
