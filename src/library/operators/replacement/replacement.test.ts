import { mkdtempDisposableSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { expandVariables } from '../../../support/replacement.ts';
import { listContainerArguments } from './container-command.ts';
import { readPodField } from './downward-api.ts';
import { describeNamespaceFix } from './mount-namespace.ts';
import { AtomicWriter } from './volumes.ts';

const variables = new Map([['A', '$(A)!']]);

test.each([
  [{ command: ['/manager'], args: ['--a=$(A)'] }, ['--a=$(A)!']],
  [{ command: ['node', 'main.js', '--port', '80'], args: ['$(B)'] }, ['--port', '80', '$(B)']],
  [{ args: ['controller', '$$(A)'] }, ['controller', '$(A)']],
])('the arguments of %j', (container, expected) => {
  expect(listContainerArguments(container, variables)).toEqual(expected);
});

test('text whose dollar signs are doubled expands to itself', async () => {
  const text = fc.string({ unit: fc.constantFrom('$', '(', ')', 'A') });
  await fc.assert(
    fc.property(text, (each) => expandVariables(each.split('$').join('$$'), variables) === each),
    { seed: 1 },
  );
});

test.each([
  ['metadata.labels', 'a="say \\"b\\""\nz="1"'],
  ["metadata.labels['z']", '1'],
  ["metadata.annotations['missing']", ''],
  ['metadata.annotations', ''],
  ['spec.nodeName', 'node-0'],
])('the downward API field %s', (path, expected) => {
  const pod = { metadata: { labels: { z: '1', a: 'say "b"' } }, spec: { nodeName: 'node-0' } };
  expect(readPodField(pod, path)).toBe(expected);
});

test('a volume has exactly the files of its last write', async () => {
  const versions = fc.array(fc.dictionary(fc.constantFrom('a', 'b', 'c/d'), fc.string()), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(versions, (contents) => {
    using directory = mkdtempDisposableSync(join(tmpdir(), 'kubeling-volume-'));
    const writer = new AtomicWriter(directory.path);
    for (const files of contents)
      writer.write(
        new Map(Object.entries(files).map(([path, text]) => [path, { content: Buffer.from(text), mode: 0o644 }])),
      );
    const expected = Object.entries(contents.at(-1));
    expect(readdirSync(directory.path)).toHaveLength(expected.length + 2);
    for (const [path, text] of expected) expect(readFileSync(join(directory.path, path), 'utf8')).toBe(text);
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

test('the fix for forbidden namespaces names the setting that forbids them', () => {
  const ubuntu = { 'kernel.apparmor_restrict_unprivileged_userns': '1', 'kernel.unprivileged_userns_clone': '1' };
  expect(describeNamespaceFix((name) => ubuntu[name])).toMatch(
    /sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0$/,
  );
});
