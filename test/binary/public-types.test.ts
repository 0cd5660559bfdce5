import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/kubeling.ts';
import { createProject } from '../support/owners.ts';

test('the published types infer built-in kinds, and reject misspelt fields', async () => {
  const cwd = createProject({ 'consumer.ts': readFileSync(join(projectRoot, 'testdata/types/consumer.ts'), 'utf8') });
  const tscPath = join(projectRoot, 'node_modules/.bin/tsc');
  await execa(tscPath, ['--outDir', join(cwd, 'node_modules/kubeling/dist/types')], { cwd: projectRoot });
  const flags = ['--strict', '--noEmit', '--skipLibCheck', '--module', 'nodenext', '--target', 'esnext'];
  const tsc = await execa(tscPath, [...flags, 'consumer.ts'], {
    cwd,
    reject: false,
  });
  expect(tsc).toMatchObject({ stdout: '', exitCode: 0 });
});
