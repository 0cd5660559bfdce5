import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { createScratchDirectory } from '../support/kubeling.ts';

/** Exits just after its first probe if the file in its argument exists. */
const PROGRAM = `#!${process.execPath}
require('node:http').createServer((request, response) => {
  response.end();
  if (require('node:fs').existsSync(process.argv[2])) setTimeout(() => { throw new Error('late failure'); }, 20);
}).listen(process.env.KUBELING_PORT, process.env.KUBELING_HOST);
`;

test('start and reconfigure fail if a component exits right after its first probe', async () => {
  const directory = createScratchDirectory({ 'program.cjs': PROGRAM });
  const [binary, marker] = [join(directory, 'program.cjs'), join(directory, 'fail')];
  chmodSync(binary, 0o755);
  const program = { binary, args: [marker], probe: '/healthz' };
  await using cluster = await createCluster({ components: { program } });

  // The controller-manager serves /healthz before it constructs the controller that reads this flag.
  const extraArgs = { 'root-ca-file': binary };
  await expect(
    cluster.reconfigure({ components: { program, 'kube-controller-manager': { extraArgs } } }),
  ).rejects.toMatchObject({ name: 'ComponentExitError', message: expect.stringContaining('root-ca-file') });

  await cluster.stop();
  writeFileSync(marker, '');
  await expect(cluster.start()).rejects.toMatchObject({
    name: 'ComponentExitError',
    message: expect.stringMatching(/program exited with code 1.*late failure/s),
  });
  // Otherwise disposal would report the same exit.
  await cluster.stop();
});
