import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { expect, test, vi } from 'vitest';
import { getJson } from '../support/inspect.ts';
import { createScratchDirectory } from '../support/kubeling.ts';

test('create returns with its nodes when a component loses its port while the simulator is still starting', async () => {
  const { location } = (await getJson('artifacts')).find(({ name }) => name === 'kube-scheduler');
  const directory = createScratchDirectory();
  const [binary, simulator] = [join(directory, 'scheduler'), join(directory, 'gate.cjs')];
  // The first scheduler reports its port and waits until the test has bound it. The second one opens the simulator's gate.
  writeFileSync(
    binary,
    `#!/bin/sh
    cd '${directory}'
    port=$(echo "$*" | sed -n 's/.*--secure-port=\\([0-9]*\\).*/\\1/p')
    if [ -z "$port" ]; then :
    elif [ -e bound ]; then touch open
    else echo "$port" > port; until [ -e bound ]; do sleep 0.02; done; exit 1
    fi
    exec '${location}' "$@"`,
  );
  chmodSync(binary, 0o755);
  const isOpen = `require('node:fs').existsSync(${JSON.stringify(join(directory, 'open'))})`;
  writeFileSync(simulator, `while (!${isOpen}) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);`);

  const env = { NODE_OPTIONS: `--require ${JSON.stringify(simulator)}` };
  const creation = createCluster({ nodes: 2, components: { 'kube-scheduler': { binary }, simulator: { env } } });
  const port = await vi.waitFor(
    () => {
      const text = readFileSync(join(directory, 'port'), 'utf8');
      expect(text).toMatch(/\n$/);
      return Number(text);
    },
    { timeout: 60_000 },
  );
  await using server = createServer((socket) => socket.destroy()).listen(port, '127.0.0.1');
  await once(server, 'listening');
  writeFileSync(join(directory, 'bound'), '');

  await using cluster = await creation;
  expect(await cluster.list('nodes')).toHaveLength(2);
});
