// kubectl is the oracle for reading manifests.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { decodeText } from '../../src/support/user-file.ts';
import { parseDocuments } from '../../src/yaml/documents.ts';
import { createScratchDirectory, kubectl } from '../support/kubeling.ts';
import { createYamlArbitrary, YAML_FORMS } from '../support/yaml-corpus.ts';

let cluster: Cluster;
beforeAll(async () => {
  const disabled = { enabled: false };
  cluster = await createCluster({
    components: { 'kube-controller-manager': disabled, 'kube-scheduler': disabled, simulator: disabled },
  });
});
afterAll(() => cluster.delete());

const renderManifest = (name: string, value: string) =>
  `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: ${name}}\nshared: &shared {a: 0, z: 0}\nvalue: ${value}`;

/** Independent of the reader under test. Integers keep their digits. */
const parseExactly = (json: string) =>
  JSON.parse(json, (_key, value, context) =>
    Number.isInteger(value) && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value,
  );

/** Returns each file's objects as both readers see them. A file that one rejects has no objects. */
async function readWithBoth(contents: (string | Buffer)[]) {
  const directory = createScratchDirectory();
  const paths = contents.map((content, index) => {
    const path = join(directory, `${index}.yaml`);
    writeFileSync(path, content);
    return path;
  });
  const args = ['patch', '--local', '--filename', directory, '--type=merge', '--patch={}', '--output=json'];
  const output = await kubectl(cluster, args, { reject: false });
  const byName = Map.groupBy(output.split(/^(?=\{)/m).map(parseExactly), ({ metadata }) => metadata.name);
  return paths.map((path, index) => {
    let actual: unknown;
    try {
      actual = parseDocuments(decodeText(readFileSync(path), path), path).map(({ value }) =>
        parseExactly(JSON.stringify(value)),
      );
    } catch (error) {
      actual = error;
    }
    return { text: String(contents[index]), actual, expected: byName.get(`n${index}`) };
  });
}

test('every form in the corpus is read as kubectl reads it', async () => {
  for (const lineBreak of ['\n', '\r\n']) {
    const contents = YAML_FORMS.map((form, index) => renderManifest(`n${index}`, form).replaceAll('\n', lineBreak));
    for (const { text, actual, expected } of await readWithBoth(contents)) expect.soft(actual, text).toEqual(expected);
  }
});

test('encodings, separators and JSON streams are read as kubectl reads them', async () => {
  const renderJson = (name: string) =>
    `{"apiVersion":"example.com/v1","kind":"Sample","metadata":{"name":"${name}"},"a":[-1234567890123456789,1.0,"}\\\\"]}`;
  const contents = [
    Buffer.from(`\uFEFF${renderManifest('n0', 'é😀')}`, 'utf16le'),
    Buffer.from(`\uFEFF${renderManifest('n1', 'é😀')}`, 'utf16le').swap16(),
    `\uFEFF${renderManifest('n2', 'é')}`,
    renderJson('n3').repeat(3),
    `${renderJson('n4')}\n\n ${renderJson('n4')}\n`,
    `${renderJson('n5')}\n---\n${renderManifest('n5', 'a')}`,
    `--- # first\n${renderManifest('n6', 'a')}\n---# second\n${renderManifest('n6', 'b')}\n...\n`,
    renderManifest('n7', 'a').replace(/^/gm, '    '),
  ];
  for (const { text, actual, expected } of await readWithBoth(contents)) expect.soft(actual, text).toEqual(expected);
});

test('what kubectl rejects for its values is rejected', async () => {
  const forms = ['.inf', '.nan', '{~: a}', '{[a]: b}', '*missing', '!!int a', '!!binary "*"', '{<<: 1}', '&a [*a]'];
  for (const { text, actual, expected } of await readWithBoth([
    ...forms.map((form, index) => renderManifest(`n${index}`, form)),
    renderManifest('valid', 'a'),
  ]).then((results) => results.slice(0, -1))) {
    expect.soft([actual?.name, expected], text).toEqual(['UsageError', undefined]);
  }
});

test('generated documents that kubectl accepts yield the same objects', async () => {
  const values = await fc.sample(createYamlArbitrary(), { seed: 1, numRuns: 3000 });
  const results = await readWithBoth(values.map((value, index) => renderManifest(`n${index}`, value)));
  const accepted = results.filter(({ expected }) => expected);
  expect(accepted.length).toBeGreaterThan(1500);
  for (const { text, actual, expected } of accepted) expect(actual, text).toEqual(expected);
});

test('apply stores what kubectl apply stores', async () => {
  const render = (name: string) => `
apiVersion: v1
kind: ReplicationController
metadata:
  name: ${name}
  annotations: &defaults {tier: default}
  labels:
    tier: own
    <<: *defaults
    empty:
spec:
  template:
    metadata: {labels: {app: a}}
    spec:
      terminationGracePeriodSeconds: 1234567890123456789
      containers: [{name: a, image: a, command: [cat, -], env: [{name: A, value: }]}]
`;
  await cluster.apply(render('ours'));
  await kubectl(cluster, ['apply', '--filename=-'], { input: render('theirs') });
  const readStored = async (name: string) => {
    const { metadata, spec } = parseExactly(await kubectl(cluster, ['get', 'rc', name, '--output=json']));
    return { labels: metadata.labels, spec };
  };
  const stored = await readStored('ours');
  expect(stored).toEqual(await readStored('theirs'));
  expect(stored.labels).toEqual({ tier: 'default' });
  expect(stored.spec.template.spec.terminationGracePeriodSeconds).toBe(1234567890123456789n);
});
