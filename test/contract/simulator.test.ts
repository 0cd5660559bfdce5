// What depends on the apiserver reaching the simulator, which each runtime arranges differently.
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { kubectl, runtimeConfig } from '../support/kubeling.ts';
import { pod } from '../support/objects.ts';
import { isReady, POLL_OPTIONS } from '../support/simulation.ts';

test('pods run, and their logs and usage reach kubectl', async () => {
  await using cluster = await createCluster(runtimeConfig);
  expect(await kubectl(cluster, ['api-resources', '--api-group=metrics.k8s.io', '-o', 'name'])).toBe(
    'nodes.metrics.k8s.io\npods.metrics.k8s.io',
  );
  await cluster.apply(pod('web', { annotations: { 'kubeling/logs': 'grüß dich', 'kubeling/cpu': '250m' } }));
  await cluster.waitFor('pod/web', isReady, POLL_OPTIONS);
  expect(await kubectl(cluster, ['logs', 'web'])).toBe('grüß dich');
  expect(await kubectl(cluster, ['top', 'pod', 'web'])).toMatch(/web +250m +1Mi/);
  await expect(kubectl(cluster, ['exec', 'web', '--', 'ls'])).rejects.toThrow('default/web is a simulated pod');
  const getRaw = (path: string) => kubectl(cluster, ['get', '--raw', `/api/v1/${path}`]);
  await expect(getRaw('namespaces/default/pods/web:80/proxy/')).rejects.toThrow('default/web is simulated');
  expect(await getRaw('nodes/node-0/proxy/stats/summary')).toContain('"usageNanoCores":250000000');
});
