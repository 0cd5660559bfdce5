import { once } from 'node:events';
import { createServer } from 'node:net';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { findFreePort, LOOPBACK } from './ports.ts';

// Without reservations, two sets of this size would share 5 ports on average.
const PORT_COUNT = 300;

test('a port that is not yet listened on is returned to no other call, in this process or another', async () => {
  const ports = await Promise.all(Array.from({ length: PORT_COUNT }, () => findFreePort()));
  const script = `
    import { findFreePort } from ${JSON.stringify(import.meta.resolve('./ports.ts'))};
    console.log(JSON.stringify(await Promise.all(Array.from({ length: ${PORT_COUNT} }, () => findFreePort()))));`;
  const { stdout } = await execa(process.execPath, ['--input-type=module', '--eval', script]);
  expect(new Set([...ports, ...JSON.parse(stdout)]).size).toBe(2 * PORT_COUNT);

  const server = createServer().listen(ports[0], LOOPBACK);
  await once(server, 'listening');
  server.close();
});
