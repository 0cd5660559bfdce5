import { setTimeout as sleep } from 'node:timers/promises';
import { createCluster } from 'kubeling';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openControlPlane } from '../../src/cluster/open.ts';
import { startComponents } from '../../src/cluster/supervisor/components.ts';
import { deployment } from '../support/objects.ts';

/** Longer than the 10 s after which a controller-manager exits if the apiserver's /healthz has not passed. */
const PAUSE_MS = 17_000;
const CONTAINER_LAUNCH_MS = 600;

test("a start succeeds if the apiserver becomes healthy long after the controller-manager's launch", async () => {
  // With a proxy variable, as in a container, kubeling does not answer its first health check.
  const components = { 'kube-controller-manager': { env: { HTTPS_PROXY: '' } } };
  await using cluster = await createCluster({ name: 'slow', components });
  await cluster.stop();
  const controlPlane = await openControlPlane(cluster.name);
  onTestFinished(() => controlPlane.close());
  const { runtime } = controlPlane;
  const startComponent = runtime.start.bind(runtime);
  let resumed: Promise<boolean> | undefined;
  vi.spyOn(runtime, 'start').mockImplementation(async (spec, ...rest) => {
    if (spec.name === 'kube-controller-manager' && !resumed) {
      const { pid } = (await runtime.listRunning()).etcd;
      process.kill(pid, 'SIGSTOP');
      resumed = sleep(PAUSE_MS).then(() => process.kill(pid, 'SIGCONT'));
    }
    await Promise.all([startComponent(spec, ...rest), sleep(CONTAINER_LAUNCH_MS)]);
  });

  await startComponents(controlPlane);
  expect(await resumed).toBe(true);
  await cluster.apply(deployment('web'));
  await cluster.waitForRollout('deployment/web');
});
