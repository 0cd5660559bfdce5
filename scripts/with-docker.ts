// Runs a command with a Docker engine that has the tests' images: the user's own, or else a private one.
//   node scripts/with-docker.ts [--versions=1.34.3,1.25] COMMAND...
import { execa } from 'execa';
import { installCondaPackages } from '../test/support/conda.ts';
import { findSandboxProblem } from './sandbox/debian.ts';
import { startDockerd } from './sandbox/dockerd.ts';
import { buildClusterImages, cache, getFullClusterSettings, runKubeling } from './sandbox/images.ts';
import { runForExitCode, withSandbox } from './sandbox/namespace.ts';
import { installNodeImageInputs } from './sandbox/node-image.ts';

const command = process.argv.slice(2);
const versions = command[0]?.startsWith('--versions=') ? command.splice(0, 1)[0].split('=')[1].split(',') : ['1.34.3'];
const env = { KUBELING_TEST_CONFIG: JSON.stringify({ runtime: 'docker' }) };

async function main(): Promise<number> {
  if (command.length === 0) {
    console.error('Usage: node scripts/with-docker.ts [--versions=1.34.3,1.25] COMMAND...');
    return 2;
  }
  const engine = await execa('docker', ['version'], { reject: false, timeout: 20_000 });
  if (!engine.failed) {
    // Locally built images must not take the official tags on an engine that outlives the tests.
    for (const version of versions) await runKubeling(getFullClusterSettings('docker', version), ['fetch']);
    return runForExitCode(execa, command, env);
  }
  const problem = await findSandboxProblem();
  if (problem) {
    console.error(`Not run: ${command.join(' ')}`);
    console.error(`\`docker version\` reaches no engine, and a private one cannot be started: ${problem}.`);
    return process.env.KUBELING_TEST_REQUIRE_ALL ? 1 : 0;
  }
  await installNodeImageInputs();
  await installCondaPackages('kubernetes-helm', ['kubernetes-helm'], cache);
  const archives = await buildClusterImages(versions);
  return withSandbox(async (sandbox) =>
    runForExitCode(sandbox.run, command, { ...env, ...(await startDockerd(sandbox, archives)) }),
  );
}

process.exitCode = await main();
