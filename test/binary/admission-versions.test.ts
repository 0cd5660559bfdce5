import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { countNodesUsed, packingConfig, task, volcanoJob } from '../support/admission.ts';
import { configMap } from '../support/objects.ts';

test.each(['1.18', '1.20', '1.25'])('bin packing, Volcano and a webhook work on %s', async (kubeVersion) => {
  await using cluster = await createCluster({ kubeVersion, ...packingConfig, admission: { volcano: true } });
  expect(await countNodesUsed(cluster, 'spread')).toBe(10);
  expect(await countNodesUsed(cluster, 'packed', { packing: 'dense' })).toBeOneOf([5, 6]);

  const invalid = { tasks: [task({}, { image: '' })] };
  expect((await cluster.apply(volcanoJob('good')))[0].spec.queue).toBe('default');
  await expect(cluster.apply(volcanoJob('bad', invalid))).rejects.toThrow('image: Required');
  await cluster.apply(volcanoJob('ignored', invalid, { namespace: 'kube-system' }));

  const webhook = await cluster.webhook({
    resources: ['configmaps'],
    validate: ({ metadata }) => metadata.name !== 'no',
  });
  await expect(cluster.apply(configMap('no'))).rejects.toThrow('denied the request');
  await webhook.dispose();
  await cluster.apply(configMap('no'));
});
