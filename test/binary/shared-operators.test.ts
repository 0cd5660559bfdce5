import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { findFreePort } from '../../src/support/ports.ts';
import { configMap } from '../support/objects.ts';
import { kubectlPath, WEBHOOK } from '../support/refusing-operator.ts';
import { runVitestSuite } from '../support/vitest-run.ts';

/** Once it has seen the ConfigMap `request`, it creates `response` again and again, as from a stale cache. */
const OPERATOR = [
  'sh',
  '-c',
  'echo up; until "$0" get cm request; do sleep 0.05; done; while :; do "$0" create cm response; done',
  kubectlPath,
];

/** Denies each Secret with its own name. It listens on the port in its arguments. */
const WEBHOOK_SERVER = `
  import { readFileSync } from 'node:fs';
  import { createServer } from 'node:https';
  import { json } from 'node:stream/consumers';
  const [name, port, directory] = process.argv.slice(2);
  createServer({ cert: readFileSync(directory + '/tls.crt'), key: readFileSync(directory + '/tls.key') }, async (incoming, reply) => {
    const { request: { uid }, ...type } = await json(incoming);
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ ...type, response: { uid, allowed: false, status: { message: 'denied by ' + name } } }));
  }).listen(port, '127.0.0.1', () => console.log('up'));`;

test('a reset restarts an operator that is kept, so that it cannot write what it remembers', async () => {
  await using cluster = await createCluster();
  const operator = await cluster.spawn(OPERATOR, { ready: 'up', keepOnReset: true });
  const pids = new Set();
  for (let round = 0; round < 2; round++) {
    pids.add(operator.pid);
    await cluster.apply(configMap('request'));
    await cluster.waitFor('configmap/response');
    await cluster.reset();
    await operator.waitForOutput('"request" not found');
    expect(await cluster.list('configmaps')).toMatchObject([{ metadata: { name: 'kube-root-ca.crt' } }]);
  }
  expect(pids.size).toBe(2);
  const exitCode = await operator.stop();
  await cluster.reset();
  expect(operator.exitCode).toBe(exitCode);
});

test("setUp's operator serves each test, and concurrent tests take turns on a fixed webhook port", async () => {
  const port = await findFreePort();
  const { results, output } = await runVitestSuite({
    'server.js': WEBHOOK_SERVER,
    'a.test.js': `
      import { hostname } from 'node:os';
      let operator;
      const shared = testWith({
        async setUp(cluster) {
          operator = await cluster.spawn(${JSON.stringify(OPERATOR)}, { ready: 'up' });
          // No pod matches it, which is no error for a rule of setUp.
          await cluster.simulate({ image: 'later', outcome: 'fail' });
          await cluster.apply({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'leader' }, spec: { holderIdentity: hostname() + '_1' } });
        },
      });
      const requestResponse = async (cluster) => {
        expect(await cluster.list('configmaps')).toHaveLength(1);
        await cluster.apply(${JSON.stringify(configMap('request'))});
        await cluster.waitFor('configmap/response');
      };
      shared('first', ({ cluster }) => requestResponse(cluster));
      shared('crashes', async ({ cluster }) => { process.kill(operator.pid, 'SIGKILL'); await cluster.waitFor('configmap/never'); });
      shared('after the crash', async ({ cluster }) => {
        expect(await cluster.list('leases')).toEqual([]);
        await requestResponse(cluster);
      });`,
    'b.test.js': `
      test.concurrent.for(['left', 'right'])('%s', async (name, { cluster, expect }) => {
        const { certDir } = await cluster.connectWebhooks(${JSON.stringify(WEBHOOK)}, { port: ${port} });
        await cluster.spawn([process.execPath, 'server.js', name, '${port}', certDir], { ready: 'up' });
        await new Promise((resolve) => setTimeout(resolve, 3000));
        await expect(cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' } })).rejects.toThrow('denied by ' + name);
      });`,
  });
  const passed = { state: 'passed' };
  expect(results, output).toMatchObject({
    first: passed,
    crashes: { state: 'failed', errors: expect.stringContaining('exited with code 137') },
    'after the crash': passed,
    left: passed,
    right: passed,
  });
});
