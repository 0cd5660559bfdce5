import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { type ManifestInput, readManifests as readWithOptions } from './manifests.ts';
import { groupByApplyStage } from './order.ts';
import { describeObject } from './origin.ts';

const readManifests = (input: ManifestInput) => readWithOptions(input, { resolveKubectl: () => expect.unreachable() });
const object = (name: string, kind = 'ConfigMap', apiVersion = 'v1') => ({ apiVersion, kind, metadata: { name } });
const yaml = (name: string) => stringify(object(name));
const readNames = async (input: ManifestInput) => (await readManifests(input)).map(({ metadata }) => metadata.name);
const readData = async (text: string) => (await readManifests(`${yaml('a')}data: ${text}\n`))[0].data;

function createDirectory(files: Record<string, string>): string {
  const directory = fs.mkdtempSync(join(tmpdir(), 'kubeling manifests-'));
  onTestFinished(() => fs.rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(directory, name)), { recursive: true });
    fs.writeFileSync(join(directory, name), text);
  }
  return directory;
}

test('directories are read in order, through subdirectories and links, skipping other and hidden files', async () => {
  const directory = createDirectory({
    'b.yml': yaml('b'),
    'a/z.YAML': yaml('a'),
    'c.json': `\uFEFF${JSON.stringify(object('c'))}`,
    'empty.yaml': '',
    'README.md': '# Not a manifest',
    '.git/x.yaml': yaml('hidden'),
  });
  fs.symlinkSync('..', join(directory, 'a', 'loop'));
  expect(await readNames(directory)).toEqual(['a', 'b', 'c']);
  const mixed = [pathToFileURL(join(directory, 'b.yml')), [object('o'), yaml('t')], JSON.stringify([object('j')]), ''];
  expect(await readNames(mixed)).toEqual(['b', 'o', 't', 'j']);
});

test.each([
  ['\n', ''],
  ['\r\n', '\uFEFF'],
])('documents may be many, empty or lists, and each has its line (%j)', async (newline, mark) => {
  const lists = stringify({ apiVersion: 'v1', kind: 'List', items: [object('c'), { kind: 'List', items: null }] });
  const typed = stringify({ apiVersion: 'v1', kind: 'PodList', items: [{ metadata: { name: 'd' } }] });
  const text = `%YAML 1.1\n---\n${yaml('a')}---\n---   # nothing\n# here\n---\n\n# b\n${yaml('b')}...\n---\n${lists}---\nnull\n---\n${typed}---`;
  const read = await readManifests(mark + text.replaceAll('\n', newline));
  expect(read.map(describeObject)).toEqual([
    'ConfigMap a (text:3)',
    'ConfigMap b (text:13)',
    'ConfigMap c (text:19)',
    'Pod d (text:31)',
  ]);
});

test('a custom kind whose name ends in List is an object like any other', async () => {
  expect(
    await readNames([
      object('a', 'AllowList', 'example.com/v1'),
      { ...object('b', 'TodoList', 'example.com/v1'), items: ['milk'] },
    ]),
  ).toEqual(['a', 'b']);
});

test('JSON objects may follow each other', async () => {
  expect(await readNames([object('a'), object('b')].map((each) => JSON.stringify(each, null, 2)).join('\n'))).toEqual([
    'a',
    'b',
  ]);
});

test('an indented template literal may have several documents', async () => {
  const text = `\n${yaml('a')}data: |\n  one\n    two\n---\n${yaml('b')}`.replace(/^(?=.)/gm, '    ');
  expect(await readManifests(`${text}  `)).toEqual([{ ...object('a'), data: 'one\n  two\n' }, object('b')]);
});

test('a script inside a value may hold a separator', async () => {
  expect(await readData('|\n  a\n  ---\n  b')).toBe('a\n---\nb\n');
});

test.each([
  ['[0644, 0o644, 0x1F, 0b11, 1_000, -017, 08, +1]', [420, 420, 31, 3, 1000, -15, 8, 1]],
  ['[1e3, .5, 1.10, 100m, 1.2.3, 1e999, 22:22]', [1000, 0.5, 1.1, '100m', '1.2.3', '1e999', '22:22']],
  ['[yes, No, on, OFF, y, "yes", ~, =]', [true, false, true, false, true, 'yes', null, '=']],
  ['[2024-01-02, 2024-01-02T03:04:05Z, !!str 1]', ['2024-01-02', '2024-01-02T03:04:05Z', '1']],
  ['{a: &base {x: 1, z: 2}, b: {<<: *base, z: 3}}', { a: { x: 1, z: 2 }, b: { x: 1, z: 3 } }],
  ['{80: a, label: first, label: last}', { 80: 'a', label: 'last' }],
  ['[\n  a,\nb\n]', ['a', 'b']],
  ['\n  text: "one\n  two"\n  map: {\n  a: 1\n  }', { text: 'one two', map: { a: 1 } }],
])('%j is read as kubectl reads it', async (text, value) => {
  expect(await readData(text)).toEqual(value);
});

test('whatever is written as JSON or as YAML 1.1 is read back', async () => {
  const property = fc.property(
    fc.array(
      fc.jsonValue({ maxDepth: 2 }).filter((value) => !/null|\d{16}/.test(JSON.stringify(value))),
      { minLength: 1, maxLength: 3 },
    ),
    async (values) => {
      const objects = JSON.parse(JSON.stringify(values.map((data) => ({ ...object('a'), data }))));
      const style = { version: '1.1', defaultStringType: 'QUOTE_DOUBLE' } as const;
      for (const write of [JSON.stringify, (value: unknown) => stringify(value, style)]) {
        expect(await readManifests(objects.map((each: unknown) => write(each)).join('\n---\n'))).toEqual(objects);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

const bomb = [...'bcdefghij'].map((name, index) => `${name}: &${name} [${`*${'abcdefghi'[index]},`.repeat(9)}]`);

test.each([
  [`${yaml('a')}---\nkind: Pod\n  name: b\n`, 'm.yaml:7: bad indentation'],
  [`${yaml('a')}data: [a\nmore: b\n`, 'm.yaml:5: a bracket on this line is never closed'],
  [`${yaml('a')}data: "a\n${'more: b\n'.repeat(5000)}`, 'm.yaml:5: a quote on this line is never closed'],
  ['{\n"kind": "Pod"\n"a": 1}', 'm.yaml:3:'],
  ['{{- if .Values.on }}\nkind: Pod\n{{- end }}\n', 'render it first'],
  [`${yaml('a')}---\n\nreplicas: 3\n`, 'm.yaml:7 is not a Kubernetes object: it has no apiVersion'],
  ['apiVersion: v1\nkind: Pod\n', 'it has no metadata.name'],
  ['apiVersion: v1\nkind: Pod\nmetadata: {name: 123}', 'its metadata.name is 123, not text'],
  [`\`\`\`yaml\n${yaml('a')}\`\`\``, 'm.yaml:1: a Markdown code fence'],
  [yaml('a').replace(': ', ':\u00a0'), 'm.yaml:1: a no-break space'],
  [`// Mine\n${JSON.stringify(object('a'), null, 2)}`, 'm.yaml:1: // does not begin a comment'],
  ['just words', 'm.yaml:1 is not a Kubernetes object'],
  [`a: &a [text]\n${bomb.join('\n')}`, 'expand to more than 4 MB'],
  ['a: &a [*a]', 'contains itself'],
  [`a: ${'['.repeat(100_000)}`, 'maxDepth'],
  [`${'['.repeat(300)}${']'.repeat(300)}`, 'maxDepth (200)'],
])('an error is reported with its line (%#)', async (text, message) => {
  const reading = readManifests(createDirectory({ 'm.yaml': text }));
  await expect(reading).rejects.toMatchObject({ name: 'UsageError', message: expect.stringContaining(message) });
});

test('what is not a manifest is rejected with a fix', async () => {
  const directory = createDirectory({ 'app/kustomization.yaml': 'resources: []', 'docs/a.md': '', 'big.yaml': '' });
  fs.truncateSync(join(directory, 'big.yaml'), 33 * 1024 * 1024);
  await expect(readManifests(directory)).rejects.toThrow(/no kustomization.yaml, but these subdirectories do: .*app/);
  await expect(readManifests(join(directory, 'docs'))).rejects.toThrow('holds no .yaml');
  await expect(readManifests(join(directory, 'absent'))).rejects.toThrow('there is no such file');
  await expect(readManifests(join(directory, 'big.yaml'))).rejects.toThrow('limit of 32 MiB');
  await expect(readManifests([undefined as never])).rejects.toThrow('not a Kubernetes object');
});

test('objects are staged in dependency order', () => {
  const stages = [
    [object('a', 'Namespace'), object('a', 'CustomResourceDefinition', 'apiextensions.k8s.io/v1')],
    [object('a', 'ServiceAccount'), object('a', 'PriorityClass', 'scheduling.k8s.io/v1')],
    [object('a', 'Secret'), object('a', 'Service')],
    [object('a', 'Pod'), object('a', 'Role', 'example.com/v1')],
    [object('a', 'ValidatingWebhookConfiguration', 'admissionregistration.k8s.io/v1')],
  ];
  expect(groupByApplyStage(stages.toReversed().flat())).toEqual(stages);
});
