// For tests of what happens when the process that owns a cluster ends.
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa, type Options } from 'execa';
import { onTestFinished } from 'vitest';
import { createScratchDirectory, projectRoot } from './kubeling.ts';

/** The documented limit is 5 s. The margin is for a loaded machine. */
export const CLEANUP_TIMEOUT = { timeout: 20_000, interval: 25 };

/** Runs a module that can import kubeling, in a process group of its own. `next` parses its next output line as JSON. */
export function startOwner(source: string, options: Options = {}) {
  const owner = execa(process.execPath, ['--input-type=module', '-e', source], {
    cwd: projectRoot,
    detached: true,
    reject: false,
    ...options,
  });
  onTestFinished(() => void owner.kill('SIGKILL'));
  const lines = createInterface({ input: owner.stdout })[Symbol.asyncIterator]();
  const next = async () => {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The owner ended: ${(await owner).stderr}`);
    return JSON.parse(value);
  };
  return { pid: owner.pid as number, next, ended: async () => await owner };
}

/** Returns the live processes whose command line contains `text`. */
export const findProcessesWith = (text: string) =>
  readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap((pid) => {
      try {
        const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
        return command.includes(text) ? [{ pid: Number(pid), command }] : [];
      } catch {
        return [];
      }
    });

const listEntries = (kind: string) => {
  const directory = join(process.env.KUBELING_HOME, kind);
  return existsSync(directory) ? readdirSync(directory) : [];
};

export const listClusterNames = () => listEntries('clusters');

export const getDaemonPid = (name: string) => findProcessesWith(`"name":"${name}"`)[0]?.pid as number;

/** The processes and files that exist of a cluster, or of all in this test file's state directory. */
export const findTraces = (name = '') => [
  ...findProcessesWith(join(process.env.KUBELING_HOME, 'clusters', name)).map(({ command }) => command),
  ...[...listClusterNames(), ...listEntries('keepers')].filter((entry) => entry.startsWith(name)),
];

/** Copies the built package to `directory`. Another user cannot follow a link into the checkout, and needs `standalone`. */
export function copyPackage(directory: string, { standalone = false } = {}): void {
  for (const part of ['package.json', 'bin', 'dist'])
    cpSync(join(projectRoot, part), join(directory, part), { recursive: true });
  if (!standalone) {
    symlinkSync(realpathSync(join(projectRoot, 'node_modules')), join(directory, 'node_modules'));
    return;
  }
  const { packages } = JSON.parse(readFileSync(join(projectRoot, 'package-lock.json'), 'utf8'));
  for (const [path, { dev }] of Object.entries(packages)) {
    if (path && !dev && existsSync(join(projectRoot, path)))
      cpSync(join(projectRoot, path), join(directory, path), { recursive: true, verbatimSymlinks: true });
  }
}

/** A project directory with these files, and a copy of the built package installed in it. */
export function createProject(files: Record<string, unknown> = {}): string {
  const directory = createScratchDirectory({ 'package.json': { type: 'module' }, ...files });
  copyPackage(join(directory, 'node_modules/kubeling'));
  for (const name of ['vitest', '@kubernetes']) {
    symlinkSync(join(projectRoot, 'node_modules', name), join(directory, 'node_modules', name));
  }
  return directory;
}

/** Runs a project's own vitest, free of this run's variables. */
export function runVitest(directory: string, args: string[], options: Options = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('VITEST'));
  const run = execa(process.execPath, [join(projectRoot, 'node_modules/vitest/vitest.mjs'), ...args], {
    cwd: directory,
    extendEnv: false,
    reject: false,
    all: true,
    ...options,
    env: { ...Object.fromEntries(inherited), NO_COLOR: '1', TMPDIR: process.env.KUBELING_TEST_SCRATCH },
  });
  onTestFinished(() => void run.kill('SIGKILL'));
  return run;
}
