import { expect } from 'vitest';
import { test } from './fixture.js';

const backup = (version, spec) => ({
  apiVersion: `example.com/${version}`,
  kind: 'Backup',
  metadata: { name: 'database' },
  spec,
});

test('the leader gives a Backup a CronJob', async ({ cluster }) => {
  await cluster.apply(backup('v1', { schedule: '0 3 * * *', retentionDays: 7 }));
  await cluster.waitFor('backup/database', ({ status }) => status?.cronJob);
  expect((await cluster.get('cronjob/database')).spec.schedule).toBe('0 3 * * *');
  expect(await cluster.list('leases', { namespace: 'backup-system' })).toHaveLength(1);
});

test('the admission webhook denies a long retention', async ({ cluster }) => {
  const invalid = backup('v1', { schedule: '@daily', retentionDays: 400 });
  await expect(cluster.apply(invalid)).rejects.toThrow('retentionDays must be at most 365');
});

test('the conversion webhook converts v1beta1', async ({ cluster }) => {
  await cluster.apply(backup('v1', { schedule: '@weekly', retentionDays: 7 }));
  await cluster.apply(backup('v1beta1', { cron: '@weekly', keep: '30d' }));
  expect((await cluster.get(backup('v1'))).spec).toEqual({ schedule: '@weekly', retentionDays: 30 });
});
