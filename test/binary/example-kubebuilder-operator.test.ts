import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../support/kubeling.ts';
import { createProject, runVitest } from '../support/owners.ts';

function copyExample(): string {
  const directory = createProject();
  const filter = (path: string) => basename(path) !== 'node_modules';
  cpSync(join(projectRoot, 'examples/kubebuilder-operator'), directory, { recursive: true, filter });
  return directory;
}

test("the example's suite passes from its config/default", async () => {
  const { all, exitCode } = await runVitest(copyExample(), ['run', '--testTimeout', '60000']);
  expect(all).toMatch(/Tests +3 passed \(3\)/);
  expect(exitCode).toBe(0);
});

test('without one of its RBAC rules it fails, and shows the denied request', async () => {
  const directory = copyExample();
  const role = join(directory, 'config/rbac/leader_election_role.yaml');
  writeFileSync(role, readFileSync(role, 'utf8').replace(/.*\[leases\].*\n/, ''));
  const { all, exitCode } = await runVitest(directory, ['run', '-t', 'leader', '--testTimeout', '60000']);
  expect(all).toMatch(/backup-system:backup-controller-manager\\*" cannot get resource \\*"leases/);
  expect(exitCode).toBe(1);
});
