import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { federateMetrics, formatPrometheusText } from './export.ts';
import { parseMetrics } from './parse.ts';
import type { MetricFamily } from './sample.ts';

const parseSamples = (text: string) => parseMetrics(text).flatMap(({ samples }) => samples);

const HISTOGRAM = `# HELP wait_seconds Time in a \\\\ queue.\\nSecond line.
# TYPE wait_seconds histogram
wait_seconds_bucket{queue="a",le="0.1"} 1
wait_seconds_bucket{queue="a",le="1"} 1.5e+06
wait_seconds_bucket{queue="a",le="+Inf"} 1500001
wait_seconds_sum{queue="a"} 7.5
wait_seconds_count{queue="a"} 1500001
`;

test('gathers the samples of a histogram in one family', () => {
  const [family, ...others] = parseMetrics(HISTOGRAM);
  expect(others).toEqual([]);
  expect(family).toMatchObject({ name: 'wait_seconds', type: 'histogram', help: 'Time in a \\ queue.\nSecond line.' });
  expect(family?.samples.map(({ labels, value }) => [labels.le, value])).toEqual([
    ['0.1', 1],
    ['1', 1_500_000],
    ['+Inf', 1_500_001],
    [undefined, 7.5],
    [undefined, 1_500_001],
  ]);
});

test('a name that ends in _count is its own family unless a histogram or summary claims it', () => {
  const families = parseMetrics('# TYPE a gauge\na 1\na_count 2\n# TYPE b summary\nb{quantile="0.5"} 3\nb_count 4');
  expect(families.map(({ name, type, samples }) => [name, type, samples.length])).toEqual([
    ['a', 'gauge', 1],
    ['a_count', 'untyped', 1],
    ['b', 'summary', 2],
  ]);
});

test.each([
  ['m NaN', { value: Number.NaN }],
  ['m +Inf', { value: Infinity }],
  ['m -Inf', { value: -Infinity }],
  ['m infinity', { value: Infinity }],
  ['m -1.5E-3 -3982045', { value: -0.0015, timestamp: -3982045 }],
  ['m{} .5', { value: 0.5 }],
  ['m{a="1"}2', { labels: { a: '1' }, value: 2 }],
  [' \tm { a = "1" , b="" , }\t2  \r\n', { labels: { a: '1', b: '' }, value: 2 }],
  [String.raw`m{a="C:\\new \"x\"\n",b="} 1, #é"} 2`, { labels: { a: 'C:\\new "x"\n', b: '} 1, #é' }, value: 2 }],
  ['{"my.metric","my.label"="1"} 2', { name: 'my.metric', labels: { 'my.label': '1' }, value: 2 }],
  ['# a comment\n\n#\n# HELP m\nm 1\n# EOF', { value: 1 }],
])('reads %j', (text, expected) => {
  expect(parseSamples(text)).toEqual([{ name: 'm', labels: {}, ...expected }]);
});

test.each([
  '<html>',
  'm',
  'm one',
  'm1',
  'm{a="1} 2',
  'm{a=1} 2',
  'm{a="1" 2',
  'm} 2',
  'm{a} 2',
  '{a="1"} 2',
  'm 1 2 3',
])('rejects %j, and names its line', (line) => {
  expect(() => parseMetrics(`ok 1\n${line}\n`)).toThrow('line 2 is not in the Prometheus text format');
});

test('reads only the selected families', () => {
  const text = `${HISTOGRAM}other{a="1"} 1\nother{a="2"} 2\nother_too{a="1"} 3\n{"quoted"} 4\n`;
  for (const family of parseMetrics(text)) {
    expect(parseMetrics(text, (name) => name === family.name)).toEqual([family]);
  }
});

test('the short cut for buckets reads what the long way does', async () => {
  const line = fc.tuple(
    fc.constantFrom('m_bucket', 'm_bucket', 'm_sum', 'm_count'),
    fc.constantFrom('le="1"', 'a="x",le="1"', 'a="x",le="2"', 'a="x"', 'a="x",file="y"', 'le="1",a=",le="', ''),
    fc.constantFrom('3', '3', '1e3', 'NaN', '3 1000', '3\r'),
  );
  await fc.assert(
    fc.property(fc.array(line, { maxLength: 40, size: 'max' }), (parts) => {
      const lines = parts.map(([name, labels, value]) => `${name}{${labels}} ${value}\n`);
      expect(parseSamples(`# TYPE m histogram\n${lines.join('')}`)).toEqual(lines.flatMap(parseSamples));
    }),
    { seed: 8, numRuns: 300 },
  );
});

test('reads back whatever it writes', async () => {
  const specialText = fc.string({ unit: fc.constantFrom(...'\\"\n{},= #nleé😀') });
  const labelName = fc.oneof(
    fc.constantFrom('a', 'le', 'constructor'),
    specialText.map((text) => `x.${text}`),
  );
  const labels = fc.dictionary(labelName, specialText, { maxKeys: 3, noNullPrototype: true });
  const value = fc.oneof(fc.nat(), fc.double()).map((number) => number + 0);
  const bucket = fc.record({
    le: fc.oneof(fc.nat().map(String), specialText),
    value,
    timestamp: fc.option(fc.integer(), { nil: undefined, freq: 2 }),
  });
  const series = fc.record({ labels, sum: value, buckets: fc.array(bucket, { minLength: 1, maxLength: 4 }) });
  await fc.assert(
    fc.property(fc.constantFrom('m', 'a:b', 'my "m"'), specialText, fc.array(series), (name, help, all) => {
      const samples = all.flatMap(({ labels, sum, buckets }) => [
        ...buckets.map(({ le, ...rest }) => ({ name: `${name}_bucket`, labels: { ...labels, le }, ...rest })),
        { name: `${name}_sum`, labels, value: sum },
      ]);
      const families: MetricFamily[] = [{ name, type: 'histogram', help: help.trim(), samples }];
      expect(JSON.stringify(parseMetrics(formatPrometheusText(families)), stringifyNumbers)).toBe(
        JSON.stringify(families, stringifyNumbers),
      );
    }),
    { seed: 8, numRuns: 100 },
  );
});

const stringifyNumbers = (_: string, value: unknown) => (typeof value === 'number' ? String(value) : value);

test('several components produce one document, with each family once', () => {
  const sources = ['a', 'b'].map((component) => ({
    component,
    families: parseMetrics('# TYPE m gauge\nm{job="x"} 1'),
  }));
  expect(formatPrometheusText(federateMetrics(sources))).toBe(
    '# TYPE m gauge\nm{job="a",exported_job="x"} 1\nm{job="b",exported_job="x"} 1\n',
  );
});
