// Set-up of a fresh clone. It imports only Node's own modules, since nothing is installed yet.
import { type SpawnSyncOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const projectRoot: string = dirname(import.meta.dirname);
export const cliPath: string = join(projectRoot, 'bin/kubeling.js');

/** Runs Node in the project's root directory, and returns whether it exited with code 0. */
export const runNode = (args: string[], options: SpawnSyncOptions = {}): boolean =>
  spawnSync(process.execPath, args, { cwd: projectRoot, stdio: 'inherit', ...options }).status === 0;

export function exitOnFailure(succeeded: boolean): void {
  if (!succeeded) process.exit(1);
}

/** npm is a batch file on Windows, so this runs the script that npm names in `npm_execpath`. */
export const runNpm = (...args: string[]): boolean => runNode([String(process.env.npm_execpath), ...args]);

export function installAndBuild(): void {
  const getModifiedTime = (file: string) => statSync(join(projectRoot, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json'))
    exitOnFailure(runNpm('ci', '--ignore-scripts'));
  exitOnFailure(runNode(['scripts/build.ts']));
}

/** Tests and benchmarks keep their binaries in the project, apart from the user's own cache. */
export const testCacheDirectory: string = process.env.KUBELING_TEST_CACHE ?? join(projectRoot, '.cache');

export async function fetchTestArtifacts(...flags: string[]): Promise<void> {
  const env = {
    ...process.env,
    KUBELING_CACHE: testCacheDirectory,
    KUBELING_HOME: join(testCacheDirectory, 'home'),
    KUBELING_BIN_DIR: '',
    KUBEBUILDER_ASSETS: '',
  };
  const args = [cliPath, 'fetch', '--runtime', 'binary', ...flags];
  const child = spawn(process.execPath, args, { cwd: projectRoot, env, stdio: ['ignore', 'ignore', 'inherit'] });
  const [exitCode] = await once(child, 'exit');
  exitOnFailure(exitCode === 0);
}
