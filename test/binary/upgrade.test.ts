import { openCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { configMap, crd, deployment } from '../support/objects.ts';

test('an upgrade from 1.33 to 1.34 keeps every object, and reset still works', async () => {
  const apply = (config: object) => kubeling(['apply', 'cluster', '--config', writeConfigFile(config)]);
  await apply({ kubeVersion: '1.33' });
  await using cluster = await openCluster();
  await cluster.apply([
    crd('Widget'),
    { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'one' } },
    configMap('kept'),
    deployment('web', 3),
  ]);
  await cluster.waitFor('deployment/web', (each) => each.status?.readyReplicas === 3);
  const kinds = (await kubectl(cluster, ['api-resources', '--verbs=list,delete', '-o', 'name'])).split('\n');
  // Kubernetes 1.34 itself drops two of its flow schemas, and the simulator registers itself anew.
  const lasting = kinds.filter((kind) => !/^(leases|apiservices|events|flowschemas)\b/.test(kind)).join(',');
  const uids = async () =>
    JSON.parse(await kubectl(cluster, ['get', lasting, '-A', '-o', 'json'])).items.map(
      ({ kind, metadata }) => `${kind}/${metadata.name} ${metadata.uid}`,
    );
  const before = await uids();
  expect(before.length).toBeGreaterThan(130);

  expect((await apply({})).stdout, 'a config with no version keeps it').toContain('already matches');
  await apply({ kubeVersion: '1.34' });
  expect(JSON.parse(await kubectl(cluster, ['version', '-o', 'json'])).serverVersion.minor).toBe('34');
  const after = await uids();
  expect(
    before.filter((object) => !after.includes(object) && !object.startsWith('Service/kubeling-simulator ')),
  ).toEqual([]);
  await kubectl(cluster, ['scale', 'deployment/web', '--replicas=4']);
  await kubectl(cluster, ['rollout', 'status', 'deployment/web']);

  await kubeling(['reset']);
  expect(await cluster.list('deployments')).toEqual([]);
  await cluster.apply(deployment('web'));
  await cluster.waitFor('deployment/web', (each) => each.status?.readyReplicas === 1);
});
