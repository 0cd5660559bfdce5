// KUBELING_TEST_ROUNDS=200 runs the long form, and KUBELING_TEST_SEED another sequence.
import { CoreV1Api, KubeConfig, makeInformer } from '@kubernetes/client-node';
import * as fc from 'fast-check';
import { type Cluster, createCluster } from 'kubeling';
import { expect, onTestFinished, test } from 'vitest';
import { brokenWebhook, diffObjects, readClusterState } from '../support/cluster-state.ts';
import { createBaselineConfig, OBJECT_CHANGES } from '../support/reset-histories.ts';

const ROUNDS = Number(process.env.KUBELING_TEST_ROUNDS ?? 6);
const SEED = Number(process.env.KUBELING_TEST_SEED ?? 1);

async function startPodInformer(cluster: Cluster) {
  const config = new KubeConfig();
  config.loadFromFile(cluster.kubeconfigPath);
  const list = () => config.makeApiClient(CoreV1Api).listPodForAllNamespaces();
  const informer = makeInformer(config, '/api/v1/pods', list);
  const errors: string[] = [];
  let newest = 0;
  await informer.start();
  informer.on('error', (error) => void errors.push(String(error)));
  informer.on('change', ({ metadata: { name, resourceVersion } }) => {
    if (Number(resourceVersion) <= newest)
      errors.push(`${name} came with revision ${resourceVersion}, after ${newest}`);
    newest = Number(resourceVersion);
  });
  onTestFinished(() => informer.stop());
  return { informer, errors };
}

const listVersions = (objects) => objects.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`).sort();

test('random changes always end in the saved state, under an open informer', {
  timeout: 180_000 + ROUNDS * 30_000,
}, async () => {
  await using cluster = await createCluster(createBaselineConfig());
  const saved = await readClusterState(cluster);
  const { informer, errors } = await startPodInformer(cluster);
  const componentsAtStart = await cluster.components();

  // A cached LimitRange can require a restart of the apiserver, which ends the informer's watch.
  const change = fc.tuple(
    fc.constantFrom(...Object.keys(OBJECT_CHANGES).filter((name) => !name.includes('LimitRange'))),
    fc.integer({ min: 1, max: 12 }),
  );
  const round = fc.record({
    changes: fc.uniqueArray(change, { minLength: 1, maxLength: 5, selector: ([name]) => name }),
    breaksWrites: fc.nat(5).map((n) => n === 0),
  });
  for (const [index, { changes, breaksWrites }] of (
    await fc.sample(round, { seed: SEED, numRuns: ROUNDS })
  ).entries()) {
    const description = `round ${index} of seed ${SEED}: ${changes.join('; ')}`;
    for (const [name, n] of changes) await OBJECT_CHANGES[name](cluster, n);
    if (breaksWrites) await cluster.apply(brokenWebhook('Validating'));
    // Reset would start a dead component again, and so hide it.
    expect(
      (await cluster.components()).filter(({ status }) => status !== 'running'),
      description,
    ).toEqual([]);

    await cluster.reset();

    expect(diffObjects(await readClusterState(cluster), saved), description).toEqual([]);
    const pods = listVersions(await cluster.list('pods', { allNamespaces: true }));
    await expect
      .poll(() => listVersions(informer.list()), { timeout: 30_000, interval: 5, message: description })
      .toEqual(pods);
  }
  expect(errors).toEqual([]);
  const filterNeverRestarted = (components) =>
    components.filter(({ name }) => !['kube-controller-manager', 'kube-scheduler'].includes(name));
  expect(filterNeverRestarted(await cluster.components())).toEqual(filterNeverRestarted(componentsAtStart));
});
