import { test } from 'kubeling/vitest';
import { expect } from 'vitest';

const website = (spec) => ({
  apiVersion: 'example.com/v1',
  kind: 'Website',
  metadata: { name: 'shop' },
  spec: { image: 'nginx:1.27', ...spec },
});

const readyPods = (count) => (object) => object.status?.readyReplicas === count;

test.beforeEach(async ({ cluster }) => {
  await cluster.spawn([process.execPath, 'src/main.js'], {
    serviceAccount: 'operators/website-operator',
    ready: 'watching websites',
  });
});

test('reports how many pods are ready', async ({ cluster }) => {
  await cluster.apply(website({ replicas: 3 }));
  await cluster.waitFor('website/shop', readyPods(3));
  expect(await cluster.list('pods')).toHaveLength(3);
});

test('replaces a deleted Deployment', async ({ cluster }) => {
  await cluster.apply(website());
  const first = await cluster.waitForRollout('deployment/shop');
  await cluster.remove('deployment/shop');
  await cluster.waitFor('deployment/shop', (second) => second.metadata.uid !== first.metadata.uid);
});

test('notices that the only node is lost', async ({ cluster }) => {
  await cluster.apply(website());
  await cluster.waitFor('website/shop', readyPods(1));
  const [pod] = await cluster.list('pods');
  await cluster.failNode(pod.spec.nodeName);
  await cluster.waitFor('website/shop', readyPods(0));
});

test('takes its Deployment with it when it is deleted', async ({ cluster }) => {
  await cluster.apply(website());
  await cluster.waitFor('website/shop', readyPods(1));
  await cluster.remove('website/shop');
  await cluster.waitForDeletion('deployment/shop');
});
