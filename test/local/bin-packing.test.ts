import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { countNodesUsed, listRoutes, listWebhooks, packingConfig } from '../support/admission.ts';
import { runtimeConfig } from '../support/kubeling.ts';
import { namespace, pod } from '../support/objects.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ ...runtimeConfig, ...packingConfig });
});
afterAll(() => cluster?.delete());

const getAssignedScheduler = async (name: string, schedulerName?: string) => {
  const objects = [
    namespace('chosen', { packing: 'dense' }),
    pod(name, { namespace: 'chosen', spec: { schedulerName } }),
  ];
  return (await cluster.apply(objects))[1].spec.schedulerName;
};

test('forty pods take five or six nodes where they are packed, and all ten elsewhere', async () => {
  expect(await countNodesUsed(cluster, 'spread')).toBe(10);
  expect(await countNodesUsed(cluster, 'packed', { packing: 'dense' })).toBeOneOf([5, 6]);
});

test('only pods of the default scheduler are taken', async () => {
  expect(await getAssignedScheduler('unset')).toBe('bin-packing-scheduler');
  expect(await getAssignedScheduler('usual', 'default-scheduler')).toBe('bin-packing-scheduler');
  expect(await getAssignedScheduler('own', 'own-scheduler')).toBe('own-scheduler');
  expect(await listWebhooks(cluster)).toMatchObject([{ failurePolicy: 'Ignore' }]);
});

test("turning it off removes the scheduler and its webhook, and leaves Volcano's", async () => {
  await cluster.reconfigure({ ...runtimeConfig, nodes: packingConfig.nodes, admission: { volcano: true } });
  expect((await cluster.components()).map(({ name }) => name)).not.toContain('bin-packing-scheduler');
  const routes = await listRoutes(cluster);
  expect(routes).toHaveLength(7);
  expect(routes).not.toContain('/pods/bin-packing');
  expect(await getAssignedScheduler('later')).toBe('default-scheduler');
});
