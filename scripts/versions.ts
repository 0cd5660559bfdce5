// Runs the version test on every minor of Kubernetes that conda-forge has, or on those that are named.
import { exitOnFailure, fetchTestArtifacts, installAndBuild, runNode } from './setup.ts';

const ON_CONDA_FORGE = [17, 18, 20, 21, 22, 23, 24, 25, 29, 30, 31, 32, 33, 34].map((minor) => `1.${minor}`);
const minors = process.argv.length > 2 ? process.argv.slice(2) : ON_CONDA_FORGE;

installAndBuild();
for (const minor of minors) await fetchTestArtifacts('--kube-version', minor);
const test = ['run', '--project', 'binary', '--reporter', 'verbose', 'test/local/versions.test.ts'];
exitOnFailure(
  runNode(['node_modules/vitest/vitest.mjs', ...test], {
    env: { ...process.env, KUBELING_TEST_VERSIONS: minors.join(',') },
  }),
);
