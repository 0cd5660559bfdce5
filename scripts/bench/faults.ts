// How soon a fault ends, on the runtime under test.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { waitUntil } from '../../src/support/wait.ts';
import { getStateDirectory } from '../../test/support/inspect.ts';
import { kubeling, projectRoot, runtimeConfig, writeConfigFile } from '../../test/support/kubeling.ts';
import { measureInTurns, measureMs, printFigure, printHeading } from './measure.ts';

async function refusedFlag() {
  const flags = ['--config', writeConfigFile(), '--extra-args', 'kube-apiserver=profilng=false'];
  return { refused: await measureMs(() => kubeling(['create', 'cluster', ...flags], { reject: false })) };
}

async function killedOwner() {
  const source = `
    const cluster = await (await import('kubeling')).createCluster(${JSON.stringify(runtimeConfig)});
    process.stdout.write(cluster.name);
    setInterval(() => {}, 1000);`;
  const owner = execa(process.execPath, ['--input-type=module', '-e', source], { cwd: projectRoot, reject: false });
  const directory = getStateDirectory(String(await once(owner.stdout, 'data')));
  owner.kill('SIGKILL');
  // The directory goes last.
  return {
    cleanUp: await measureMs(() => waitUntil(() => !existsSync(directory), { signal: AbortSignal.timeout(120_000) })),
  };
}

export async function measureFaults(rounds: number): Promise<void> {
  const { refused, cleanUp } = await measureInTurns(Math.min(rounds, 3), [refusedFlag, killedOwner], { warmUp: false });
  printHeading(`Faults, on the ${runtimeConfig.runtime} runtime`);
  printFigure('a create whose apiserver refuses a flag, with its rollback', refused);
  printFigure('from SIGKILL to an owner until its cluster is gone', cleanUp, 'ms', { atMost: 5000 });
}
