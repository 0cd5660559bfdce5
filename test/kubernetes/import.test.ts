import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { kubectl } from '../support/kubeling.ts';
import { bare, create } from './host.ts';

test('a dump of the host, whose kubelet is real, imports with nothing moved', async () => {
  // Its components are the host's workloads.
  await create('dumped', bare);
  await using cluster = await createCluster({ runtime: 'binary' });
  const runOnHost = (...args: string[]) =>
    kubectl(cluster, ['--kubeconfig', `${process.env.KUBELING_TEST_HOST_ADMIN}`, ...args]);
  // Other test files change the rest of the host at the same time.
  const kinds = 'all,pvc,pv,controllerrevisions,configmaps,secrets,serviceaccounts';
  const dump = await runOnHost('get', kinds, '-A', '-l', 'kubeling/cluster=dumped', '-o', 'json');
  const report = await cluster.importObjects([dump, await runOnHost('get', 'nodes', '-o', 'yaml')]);

  const describePods = (pods) =>
    pods.map(({ metadata, spec, status }) => [
      metadata.name,
      metadata.uid,
      metadata.ownerReferences,
      spec.nodeName,
      status.phase,
      status.podIP,
    ]);
  const expected = JSON.parse(dump).items.filter(({ kind }) => kind === 'Pod');
  expect(expected.length).toBeGreaterThan(1);
  expect(describePods(await cluster.list('pods', { allNamespaces: true }))).toEqual(describePods(expected));
  expect(report.added.filter(({ kind }) => kind === 'Pod')).toEqual([]);
  const { total, pendingPods } = await cluster.getPlacement();
  expect({ placed: total.placedPodCount, pendingPods }).toEqual({ placed: expected.length, pendingPods: [] });
});
