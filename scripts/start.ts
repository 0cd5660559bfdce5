// From a fresh clone to a running cluster named default. A second run finds it, and starts it if it is stopped.
import { execFileSync } from 'node:child_process';
import { cliPath, exitOnFailure, installAndBuild, runNode } from './setup.ts';

installAndBuild();
const clusters: { name: string }[] = JSON.parse(
  execFileSync(process.execPath, [cliPath, 'get', 'clusters', '-o', 'json'], { encoding: 'utf8' }),
);
const exists = clusters.some(({ name }) => name === 'default');
exitOnFailure(runNode([cliPath, exists ? 'start' : 'create', 'cluster']));
exitOnFailure(runNode([cliPath, 'kubectl', '--', 'get', 'nodes']));
