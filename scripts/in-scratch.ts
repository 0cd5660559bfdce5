// Runs a script of the project with a state directory and a kubeconfig of its own, and deletes the clusters that it leaves.
//   node scripts/in-scratch.ts SCRIPT [ARGS...]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cliPath, fetchTestArtifacts, installAndBuild, runNode, testCacheDirectory } from './setup.ts';

installAndBuild();
await fetchTestArtifacts();
const directory = mkdtempSync(join(tmpdir(), 'kubeling-scratch-'));
const env = {
  ...process.env,
  KUBELING_TEST_SCRATCH: directory,
  KUBELING_HOME: join(directory, 'home'),
  KUBECONFIG: join(directory, 'kubeconfig'),
  KUBECACHEDIR: join(directory, 'kubectl-cache'),
  KUBELING_CACHE: testCacheDirectory,
  KUBELING_BIN_DIR: process.env.KUBELING_TEST_BIN_DIR ?? '',
  KUBELING_CLUSTER: '',
};
// Ctrl-C reaches the script too. This process stays, to clean up after it.
process.on('SIGINT', () => {});
process.exitCode = runNode([...process.argv.slice(2)], { env }) ? 0 : 1;
runNode([cliPath, 'delete', 'cluster', '--all'], { env, stdio: ['ignore', 'ignore', 'inherit'] });
rmSync(directory, { recursive: true, force: true });
