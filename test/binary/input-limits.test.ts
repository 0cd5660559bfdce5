// Hostile and large inputs, under caps on CPU time and memory.
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { cliPath, createScratchDirectory } from '../support/kubeling.ts';

const MAX_CPU_SECONDS = 10;
const MAX_RESIDENT_MIB = 400;
const REPORT_MEMORY =
  "data:text/javascript,process.on('exit',()=>process.stderr.write('maxRSS '+process.resourceUsage().maxRSS))";

async function runCapped(args: string[], files: Record<string, string>, prepare?: (directory: string) => void) {
  const cwd = createScratchDirectory(files);
  prepare?.(cwd);
  const command = [process.execPath, '--import', REPORT_MEMORY, cliPath, 'create', 'cluster', ...args];
  const result = await execa('prlimit', [`--cpu=${MAX_CPU_SECONDS}`, ...command], { cwd, reject: false });
  expect(result.signal).toBeUndefined();
  expect(Number(/maxRSS (\d+)$/.exec(result.stderr)?.[1]) / 1024).toBeLessThan(MAX_RESIDENT_MIB);
  expect(result.stderr.length).toBeLessThan(20_000);
  return result;
}

const repeat = (count: number, render: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => render(index)).join('');
const renderHeader = (index: number) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map-${index}}\n`;
/** Expands to about 1 MB. */
const ALIASES = `k0: &k0 [text]\n${repeat(5, (level) => `k${level + 1}: &k${level + 1} [${`*k${level},`.repeat(9)}]\n`)}`;

test.each([
  [
    'aliases in many documents',
    { 'm/a.yaml': repeat(200, (index) => `---\n${renderHeader(index)}${ALIASES}`) },
    'aliases expand',
  ],
  [
    'aliases in many files',
    Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`m/${index}.yaml`, renderHeader(index) + ALIASES])),
    'aliases expand',
  ],
  ['deep JSON', { 'm/a.json': '['.repeat(5_000_000) }, 'maxDepth'],
  ['an unclosed quote', { 'm/a.yaml': `a: "${'line\n'.repeat(200_000)}` }, 'never closed'],
  ['deep indentation', { 'm/a.yaml': `${' '.repeat(100_000)}a: [\n${'1,\n'.repeat(100_000)}]` }, 'm/a.yaml:2'],
])('a manifest with %s is rejected', async (_name, files, message) => {
  expect((await runCapped(['--dry-run', '--manifests', 'm'], files)).stderr).toContain(message);
});

test.each([
  ['unindented lines in brackets', `${renderHeader(0)}data: [\n${'1,\n'.repeat(200_000)}]`],
  ['comments', `${'#\n'.repeat(2_000_000)}${renderHeader(0)}`],
  ['JSON objects on one line', '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"map-0"}}'.repeat(50_000)],
  ['empty documents', `${'---\n'.repeat(500_000)}${renderHeader(0)}`],
])('a manifest with very many %s is read', async (_name, text) => {
  const { stdout } = await runCapped(['--dry-run', '--manifests', 'm.yaml'], { 'm.yaml': text });
  expect(stdout).toContain('ConfigMap/map-0');
});

test.each([
  ['20,000 unknown keys', repeat(20_000, (index) => `key${index}: 1\n`), 'and 19950 more'],
  ['150,000 wrong items', `podRules: [${'1,'.repeat(150_000)}]`, /too many errors|and \d+ more/],
  ['400,000 values', `podRules: [${'1,'.repeat(400_000)}]`, 'limit of 200000 values'],
  [
    '20,000 components',
    `components:\n${repeat(20_000, (index) => `  c${index}: {image: a, port: ${index + 1}}\n`)}`,
    'limit of 100',
  ],
  [
    '20,000 unknown keys of kind',
    `apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n${repeat(20_000, (index) => `key${index}: 1\n`)}`,
    'and 19950 more',
  ],
])('a config with %s is rejected', async (_name, text, message) => {
  expect((await runCapped(['--dry-run', '--config', 'c.yaml'], { 'c.yaml': text })).stderr).toMatch(message);
});

test('a file of 500 MiB that is not a snapshot is rejected', async () => {
  const grow = (directory: string) => truncateSync(join(directory, 'big'), 500 * 1024 * 1024);
  expect((await runCapped(['--from-snapshot', 'big'], { big: '' }, grow)).stderr).toContain(
    'is not a kubeling snapshot',
  );
});
