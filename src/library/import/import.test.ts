import * as fc from 'fast-check';
import { dump as toYaml } from 'js-yaml';
import { expect, test } from 'vitest';
import { readDump, removeContainerLogs, splitYamlLists } from './read-dump.ts';
import { stringifyLikeGo } from './revisions.ts';
import { compileSchema } from './schema.ts';

const RUNS = { seed: 1, numRuns: 12 };
const list = (name: string) =>
  `${JSON.stringify({ apiVersion: 'v1', kind: 'PodList', items: [{ metadata: { name } }] }, null, 4)}\n`;
const wrapLog = (log: Uint8Array) =>
  Buffer.concat([
    Buffer.from('==== START logs for container app of pod default/a ====\n'),
    log,
    Buffer.from('==== END logs for container app of pod default/a ====\n'),
  ]);
const countLines = (bytes: Buffer) => bytes.filter((byte) => byte === 0x0a).length;

test('any bytes in a log leave the objects and the line numbers of a dump alone', async () => {
  const property = fc.property(fc.array(fc.uint8Array(), { minLength: 1, maxLength: 3 }), async (logs) => {
    const dump = Buffer.concat([Buffer.from(list('a')), ...logs.map(wrapLog), Buffer.from(list('b'))]);
    const stripped = removeContainerLogs(dump, 'dump');
    expect(countLines(stripped)).toBe(countLines(dump));
    expect((await readDump(stripped.toString())).objects.map(({ metadata }) => metadata.name)).toEqual(['a', 'b']);
  });
  await fc.assert(property, RUNS);
});

test('a List has the same objects when it is split', async () => {
  const texts = fc.array(fc.string({ unit: fc.constantFrom('\n', '- ', '---', 'kind: List', 'a') }), {
    minLength: 2,
    maxLength: 4,
  });
  const property = fc.property(texts, async (values) => {
    const items = values.map((text) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'a' },
      data: { text },
    }));
    const yaml = `apiVersion: v1\nitems:\n${toYaml(items)}kind: List\nmetadata: {}\n`;
    const split = splitYamlLists(`${yaml}---\n${yaml}`, 1);
    expect(split.match(/^---$/gm)).toHaveLength(2 * items.length);
    expect((await readDump(split)).objects).toEqual([...items, ...items]);
  });
  await fc.assert(property, RUNS);
});

test('a dump that ends within a log is refused', async () => {
  await expect(readDump(`${list('a')}${wrapLog(Buffer.from('x\n')).subarray(0, 60)}`)).rejects.toThrow('truncated');
});

test('stringifyLikeGo sorts keys as text and escapes HTML, and keeps every value', async () => {
  expect(stringifyLikeGo({ b: ['<&>'], 9: 1, 10: 2, $a: null })).toBe(
    '{"$a":null,"10":2,"9":1,"b":["\\u003c\\u0026\\u003e"]}',
  );
  const roundTrips = (text: string) => {
    expect(JSON.parse(stringifyLikeGo(JSON.parse(text)))).toEqual(JSON.parse(text));
  };
  await fc.assert(fc.property(fc.json(), roundTrips), RUNS);
});

test.for([
  [{ count: 2 ** 31 }, ['count']],
  [{ count: '1' }, ['count']],
  [{ time: '2025-02-30T00:00:00Z' }, ['time']],
  [{ time: '2025-02-28T00:00:00.5+01:00', count: null }, []],
  [{ limits: { cpu: 0.5, memory: '1GB', pods: '-1e3' } }, ['limits.memory']],
  [{ items: [{ items: [null] }], other: 1 }, ['items[].items[]', 'unknown other']],
])('a schema check of %j reports %j', ([value, expected]) => {
  const definitions = {
    'resource.Quantity': { type: 'string' },
    Root: {
      properties: {
        count: { type: 'integer', format: 'int32' },
        time: { type: 'string', format: 'date-time' },
        limits: { type: 'object', additionalProperties: { $ref: '#/definitions/resource.Quantity' } },
        items: { type: 'array', items: { allOf: [{ $ref: '#/definitions/Root' }] } },
      },
    },
  };
  const reported: string[] = [];
  compileSchema(definitions.Root, definitions)(value, {
    onInvalidValue: (path) => reported.push(path),
    onUnknownField: (path) => reported.push(`unknown ${path}`),
  });
  expect(reported).toEqual(expected);
});
