import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseConf, watchConf } from './conf.ts';

const CLEAN = `resourceGroups:
- resourceGroup: "010"
  object:
    key: annotation
    value:
    - "tier: a"
  labels: {version: "1.30", spot: "true"}
  affinity: '{"podAffinity":{}}'
`;
const GROUPS = [
  {
    resourceGroup: '010',
    object: { key: 'annotation', value: ['tier: a'] },
    labels: { version: '1.30', spot: 'true' },
    affinity: { podAffinity: {} },
  },
];

test.each([
  ['as it is', CLEAN],
  ['with CRLF and a leading ---', `---\n${CLEAN}`.replaceAll('\n', '\r\n')],
  ['with no quotes', CLEAN.replace(/["']/g, '').replace('podAffinity:', 'podAffinity: ')],
  ['with one value in place of a list', CLEAN.replace(/value:\s+-/, 'value:')],
  ['with blank fields', `${CLEAN}  schedulerName:\n  tolerations:\n`],
  ['as JSON', JSON.stringify({ resourceGroups: GROUPS })],
])('a conf is read %s', (_how, text) => {
  expect(parseConf(text, 'conf.yaml')).toEqual(GROUPS);
});

test('every error is reported with its line', () => {
  const text = CLEAN.replace('annotation', 'anotation').replace('{}}', '{}');
  expect(() => parseConf(text, 'conf.yaml')).toThrow(/conf.yaml:4: .*Did you mean annotation.*conf.yaml:8: .*JSON/s);
});

test('a bad, emptied or missing file falls back on the last good one', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'kubeling-conf-'));
  const file = join(directory, 'conf.yaml');
  writeFileSync(file, CLEAN);
  const conf = await watchConf(file, () => {});
  onTestFinished(() => conf.close());
  const after = (text: string) => {
    writeFileSync(file, text);
    return conf.groups();
  };
  expect(await after('')).toEqual([]);
  expect(await after('resourceGroups: [')).toEqual(GROUPS);
  expect(await after('resourceGroups: [{resourceGroup: b}]')).toEqual([{ resourceGroup: 'b' }]);
  rmSync(directory, { recursive: true });
  expect(await conf.groups()).toEqual([{ resourceGroup: 'b' }]);
});
