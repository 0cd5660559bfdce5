import { setTimeout as sleep } from 'node:timers/promises';
import { createCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { openControlPlane } from '../../src/cluster/open.ts';
import { pauseSimulator } from '../../src/reset/barriers/resync.ts';
import { pod } from '../support/objects.ts';

test("a reset's pause of the simulator outlasts a probe that times out, and ends with the reset's connection", async () => {
  await using cluster = await createCluster();
  const controlPlane = await openControlPlane(cluster.name);
  onTestFinished(() => controlPlane.close());
  await pauseSimulator({ controlPlane });

  const client = await controlPlane.connect('simulator', controlPlane.getSpec('simulator').resync);
  const { pid } = (await cluster.components()).find(({ name }) => name === 'simulator');
  process.kill(pid, 'SIGSTOP');
  await expect(client.send('GET', '/readyz', { signal: AbortSignal.timeout(100) })).rejects.toThrow();
  process.kill(pid, 'SIGCONT');

  await cluster.apply(pod('web'));
  await cluster.waitFor('pod/web', ({ spec }) => spec.nodeName);
  await sleep(500);
  expect((await cluster.get('pod/web')).status.phase).toBe('Pending');

  controlPlane.close();
  await cluster.waitForCondition('pod/web', 'Ready');
});
