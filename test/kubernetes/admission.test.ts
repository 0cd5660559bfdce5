import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { buildTenantObjects } from '../../scripts/sandbox/host-tenant.ts';
import { applyObjects } from '../../src/kube/apply.ts';
import { volcanoJob } from '../support/admission.ts';
import { admin, bare, buildSettings } from './host.ts';

test('the admission component responds from behind its Service, and a webhook in the test is rejected', async () => {
  const namespace = 'admission';
  await applyObjects(admin, buildTenantObjects(namespace), { namespace });
  await using cluster = await createCluster(
    buildSettings({ ...bare, host: { namespace }, admission: { volcano: true } }),
  );
  await expect(cluster.apply(volcanoJob('bad', { queue: 'absent' }))).rejects.toThrow('queue absent does not exist');
  await cluster.reset();
  expect((await cluster.apply(volcanoJob('good')))[0].spec.queue).toBe('default');
  await expect(cluster.webhook({ resources: ['pods'], validate: () => false })).rejects.toThrow(
    'cannot call a server on this machine',
  );
});
