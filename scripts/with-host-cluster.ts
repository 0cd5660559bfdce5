// Runs a command beside a host cluster whose pods really run, in a private namespace that is gone afterwards.
//   node scripts/with-host-cluster.ts npx vitest run --project kubernetes
import { findSandboxProblem } from './sandbox/debian.ts';
import { startHost } from './sandbox/host.ts';
import { findKubeletProblem } from './sandbox/host-node.ts';
import { runForExitCode, withSandbox } from './sandbox/namespace.ts';

const command = process.argv.slice(2);
if (command.length === 0) {
  console.error('Usage: node scripts/with-host-cluster.ts COMMAND...');
  process.exit(2);
}

const reason = (await findSandboxProblem()) ?? (await findKubeletProblem());
if (reason) {
  console.error(`Not run, because there can be no host cluster here: ${reason}.`);
  process.exit(process.env.KUBELING_TEST_REQUIRE_ALL ? 1 : 0);
}
process.exitCode = await withSandbox(async (sandbox) => runForExitCode(sandbox.run, command, await startHost(sandbox)));
