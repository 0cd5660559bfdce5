import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/kubeling.ts';
import { createProject, runVitest } from '../support/owners.ts';

function example(): string {
  const directory = createProject();
  const filter = (path: string) => basename(path) !== 'node_modules';
  cpSync(join(projectRoot, 'examples/operator'), directory, { recursive: true, filter });
  return directory;
}

test("the example operator's suite passes", async () => {
  const { all, exitCode } = await runVitest(example(), ['run']);
  expect(all).toMatch(/Tests +4 passed \(4\)/);
  expect(exitCode).toBe(0);
});

test('without one of its RBAC rules it fails, and shows the denied request', async () => {
  const directory = example();
  const rbac = join(directory, 'config/rbac.yaml');
  writeFileSync(rbac, readFileSync(rbac, 'utf8').replace(/.*\[websites\].*\n/, ''));
  const { all, exitCode } = await runVitest(directory, ['run', '-t', 'reports', '--testTimeout', '1000']);
  expect(all).toMatch(/system:serviceaccount:operators:website-operator\\?" cannot list resource \\?"websites/);
  expect(exitCode).toBe(1);
});
