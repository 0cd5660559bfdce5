import { once } from 'node:events';
import { connect } from 'node:net';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { findLeftovers, getJson, getListenAddresses } from '../support/inspect.ts';
import { runtimeConfig } from '../support/kubeling.ts';
import { deployment } from '../support/objects.ts';

// `npm run versions` names them all.
const minors = (process.env.KUBELING_TEST_VERSIONS ?? '1.34').split(',');

async function openPorts(pid: number) {
  const accepts = async (address: string) => {
    const [host, port] = address.split(':');
    const socket = connect(Number(port), host);
    return once(socket, 'connect')
      .then(
        () => [address],
        () => [],
      )
      .finally(() => socket.destroy());
  };
  expect(getListenAddresses(pid).filter((address) => !address.startsWith('127.'))).toEqual([]);
  return (await Promise.all(getListenAddresses(pid).map(accepts))).flat();
}

test.each(minors)('Kubernetes %s runs a Deployment, serves metrics, resets and is deleted', async (kubeVersion) => {
  await using cluster = await createCluster({ ...runtimeConfig, kubeVersion });
  expect(cluster.kubeVersion).toMatch(new RegExp(`^${kubeVersion}\\.\\d+`));
  await cluster.apply(deployment('web', 2));
  await cluster.waitFor('deployment/web', (each) => each.status?.readyReplicas === 2);

  for (const { name, pid } of await getJson('components', '--name', cluster.name)) {
    expect((await cluster.metrics(name)).sum('process_cpu_seconds_total'), name).toBeGreaterThan(0);
    // No plain-HTTP port is left open beside its own.
    if (runtimeConfig.runtime === 'binary') expect(await openPorts(pid), name).toHaveLength(name === 'etcd' ? 2 : 1);
  }

  await cluster.reset();
  expect([await cluster.list('pods'), await cluster.list('deployments')]).toEqual([[], []]);
  await cluster.apply(deployment('web'));
  await cluster.waitFor('deployment/web', (each) => each.status?.readyReplicas === 1);
  await cluster.delete();
  expect(findLeftovers(cluster.name)).toEqual([]);
});

test('a version before 1.17 is rejected', async () => {
  await expect(createCluster({ ...runtimeConfig, kubeVersion: '1.16.15' })).rejects.toThrow('Choose 1.17 or later');
});
