import { expect, test } from 'vitest';
import { findImportProblems, parseImports } from './check-layers.ts';

const checkSources = (sources: Record<string, string>, table?: Record<string, string[]>) =>
  findImportProblems(
    Object.entries(sources).flatMap(([file, source]) => parseImports(file, source)),
    table,
  );

test.each([
  "import {\n  a,\n} from '../reset/restore.ts';",
  "import type { A } from '../reset/restore.ts';",
  "export { a } from '../reset/restore.ts';",
  "const a = await import('../reset/restore.ts');",
])('an import of a higher layer is rejected: %j', (source) => {
  expect(checkSources({ 'cluster/a.ts': source })).toEqual(['src/cluster/a.ts must not import src/reset/restore.ts.']);
});

test('a cycle of value imports is rejected, and one through a type is not', () => {
  const a = "import { b } from './b.ts';";
  expect(checkSources({ 'kube/a.ts': a, 'kube/b.ts': "await import('./a.ts');" })).toEqual([
    'Import cycle: kube/a.ts -> kube/b.ts -> kube/a.ts',
  ]);
  expect(checkSources({ 'kube/a.ts': a, 'kube/b.ts': "import type { A } from './a.ts';" })).toEqual([]);
});

test('a table that would permit a cycle between directories is rejected', () => {
  expect(checkSources({}, { a: ['b'], b: ['a'] })).toEqual(['The table lets a import b, which is not an earlier row.']);
});
