// Installs kubeling outside the checkout, as its users do.
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { createScratchDirectory, projectRoot } from '../support/kubeling.ts';

const PROGRAM = `import { createCluster } from 'kubeling';

const cluster = await createCluster({ nodes: 2 });
const nodes: { metadata: { name: string } }[] = await cluster.list('nodes');
// @ts-expect-error The types are real, not any.
const wrong: Parameters<typeof createCluster>[0] = { nodes: 'two' };
console.log(nodes.length, typeof wrong);
await cluster.delete();
`;

/** A copy of the project's files as they are now, so that packing, which rebuilds, leaves this checkout's dist/ alone. */
async function repository() {
  const directory = createScratchDirectory();
  const { stdout: files } = await execa(
    'git',
    ['ls-files', '--cached', '--others', '--exclude-standard', '--deduplicate'],
    { cwd: projectRoot },
  );
  await execa('tar', ['-c', '--ignore-failed-read', '-T', '-'], { cwd: projectRoot, input: files }).pipe(
    'tar',
    ['-x'],
    {
      cwd: directory,
    },
  );
  const git = (...args: string[]) =>
    execa('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: directory });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Copy']]) await git(...args);
  return directory;
}

async function tarball() {
  const directory = await repository();
  await execa('ln', ['-s', join(projectRoot, 'node_modules'), directory]);
  const { stdout } = await execa('npm', ['pack', '--silent'], { cwd: directory });
  return join(directory, stdout.split('\n').at(-1));
}

test.each([
  ['npm pack', tarball],
  ['a git URL', async () => `git+file://${await repository()}`],
])('from %s, the command line and the typed library create a cluster', { timeout: 400_000 }, async (_, source) => {
  const cwd = createScratchDirectory({ 'package.json': { type: 'module' }, 'main.ts': PROGRAM });
  await execa('npm', ['install', '--prefer-offline', '--no-audit', await source()], { cwd });
  const run = (command: string, ...args: string[]) => execa(command, args, { cwd });
  const megabytes = Number.parseInt(
    (await run('du', '--summarize', '--apparent-size', '--block-size=MB', 'node_modules')).stdout,
    10,
  );
  expect(megabytes).toBeLessThanOrEqual(50);
  expect(globSync('node_modules/**/*.node', { cwd })).toEqual([]);
  const kubeling = join(cwd, 'node_modules/.bin/kubeling');
  await run(kubeling, 'create', 'cluster');
  expect((await run(kubeling, 'kubectl', '--', 'get', 'nodes')).stdout).toContain(' Ready ');
  await run(kubeling, 'delete', 'cluster');
  await run(
    join(projectRoot, 'node_modules/.bin/tsc'),
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'main.ts',
  );
  expect((await run(process.execPath, 'main.js')).stdout).toBe('2 object');
});
