import { createCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { openControlPlane } from '../../src/cluster/open.ts';
import { assertComponentsRunning } from '../../src/cluster/supervisor/stability.ts';
import { createUniqueName } from '../support/kubeling.ts';
import { docker, inspectContainers } from './support/engine.ts';

test('the last check of a start rejects for a paused container, which never exits', async () => {
  await using cluster = await createCluster({ name: createUniqueName(), runtime: 'docker', preset: 'envtest' });
  const controlPlane = await openControlPlane(cluster.name);
  onTestFinished(() => controlPlane.close());
  const { Id } = (await inspectContainers(cluster.name))['kube-apiserver'];
  await docker('pause', Id);
  await expect(assertComponentsRunning(controlPlane)).rejects.toThrow(
    /^kube-apiserver stopped running.*If its container is paused/s,
  );
  await docker('unpause', Id);
});
