import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildTenantObjects } from '../../scripts/sandbox/host-tenant.ts';
import { applyObjects } from '../../src/kube/apply.ts';
import { findFreePort } from '../../src/support/ports.ts';
import { createScratchDirectory, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { admin, create, findObjectsNamed, getNames } from './host.ts';

const tenant = JSON.parse(readFileSync(runtimeConfig.host.kubeconfig, 'utf8'));
const writeKubeconfig = (overrides: object) =>
  join(createScratchDirectory({ kubeconfig: { ...tenant, ...overrides } }), 'kubeconfig');
const etcd = (overrides: object) => ({ components: { etcd: { ...runtimeConfig.components.etcd, ...overrides } } });
const quota = (hard: object) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'cap' },
  spec: { hard },
});

describe.concurrent("create says why in the host's words, and rolls back", () => {
  const noRegistry = '127.0.0.1:1/etcd:3.4.16';
  test.for<[string, { host?: object }, RegExp, object?]>([
    ['no-image', etcd({ image: noRegistry }), /cannot pull its image 127.0.0.1:1\/etcd[\s\S]*connection refused/],
    ['no-room', etcd({ resources: { requests: { cpu: 4096 } } }), /no node of the host[\s\S]*Insufficient cpu/],
    ['no-volume', { host: { storageClass: 'absent' } }, /no volume[\s\S]*"absent" not found/],
    ['pod-quota', {}, /refuses its pod[\s\S]*exceeded quota: cap/, quota({ pods: 0 })],
    ['service-quota', {}, /refused a request[\s\S]*quota: cap/, quota({ services: 1 })],
    ['no-node-address', { host: { access: 'node-port' } }, /may not list its nodes[\s\S]*host.address/],
  ])('%s', async ([namespace, config, words, extra], { expect }) => {
    await applyObjects(admin, [...buildTenantObjects(namespace), ...(extra ? [extra] : [])], { namespace });
    const failed = await create(namespace, { ...config, host: { ...config.host, namespace } }, { reject: false });
    expect(failed.stderr).toMatch(words);
    expect(failed.stderr).toContain('Nothing was left behind');
    expect(failed.exitCode).toBe(1);
    expect(getNames(await findObjectsNamed('kubeling-', namespace))).toEqual([]);
  });

  test('missing permissions, all at once', async ({ expect }) => {
    const [namespace, role, binding] = buildTenantObjects('few-rights');
    role.rules = role.rules.filter(({ resources }) => !resources.includes('events') && !resources.includes('pods'));
    await applyObjects(admin, [namespace, role, binding]);
    const { stderr } = await create('few-rights', { host: { namespace: 'few-rights' } }, { reject: false });
    expect(stderr).toMatch(/may not:\n +list, delete pods\n +list events\n/);
    expect(getNames(await findObjectsNamed('kubeling-', 'few-rights'))).toEqual([]);
  });
});

test('the host is never taken from KUBECONFIG or a current context', async () => {
  const contexts = [...tenant.contexts, { ...tenant.contexts[0], name: 'other' }];
  const file = writeKubeconfig({ contexts, 'current-context': 'host' });
  const attempt = (...flags: string[]) =>
    kubeling(['create', 'cluster', '--runtime', 'kubernetes', ...flags], { env: { KUBECONFIG: file }, reject: false });
  expect(await attempt()).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('--host-kubeconfig') });
  const unchosen = { exitCode: 2, stderr: expect.stringContaining('Its contexts: host, other') };
  expect(await attempt('--host-kubeconfig', file)).toMatchObject(unchosen);
  expect(await attempt('--host-kubeconfig', file, '--host-context', 'hots')).toMatchObject(unchosen);
});

test('a host that is down, or does not know the user, is named', async () => {
  const server = `https://127.0.0.1:${await findFreePort()}`;
  const down = writeKubeconfig({ clusters: [{ name: tenant.clusters[0].name, cluster: { server } }] });
  const expired = writeKubeconfig({ users: [{ name: 'tenant', user: { token: 'expired' } }] });
  const failure = async (kubeconfig: string) =>
    (await create('lost', { host: { kubeconfig } }, { reject: false })).stderr;
  expect(await failure(down)).toContain(`Cannot reach the host ${server}`);
  expect(await failure(expired)).toContain('Renew its credentials');
  expect(JSON.parse((await kubeling(['get', 'clusters', '-o', 'json'])).stdout)).toEqual([]);
});
