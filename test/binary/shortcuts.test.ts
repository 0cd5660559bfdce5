// kubeling's start-up optimizations must produce the same cluster as Kubernetes itself.
import { createPrivateKey, generateKeyPairSync, randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { HttpClient } from '../../src/kube/http.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { signCertificate } from '../../src/pki/x509.ts';
import { getStateDirectory } from '../support/inspect.ts';
import { kubectl } from '../support/kubeling.ts';

const withFlags = (component: string, extraArgs: object) =>
  createCluster({ components: { [component]: { extraArgs } } });

test("a client that the apiserver trusts by its own certificate cannot sign another's", async () => {
  await using cluster = await createCluster({ preset: 'production' });
  const fetchStatusAs = async (signer: string, commonName: string) => {
    const key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
    const cert = signCertificate({
      subject: { commonName: 'someone', groups: ['system:masters'], key },
      issuer: {
        commonName,
        key: createPrivateKey(readFileSync(`${getStateDirectory(cluster.name)}/pki/${signer}.key`)),
      },
      serial: Buffer.from([1]),
      notBefore: new Date(Date.now() - 60_000),
      notAfter: new Date(Date.now() + 600_000),
    });
    const pem = key.export({ type: 'sec1', format: 'pem' }).toString();
    const client = new HttpClient({ ...readConnection(cluster.kubeconfigPath), cert, key: pem });
    return (await client.send('GET', '/api/v1/secrets').finally(() => client.close())).status;
  };
  expect(await fetchStatusAs('ca', 'kubeling-ca')).toBe(200);
  expect(await fetchStatusAs('kube-scheduler', 'system:kube-scheduler')).toBe(401);
});

test('the kubernetes Service is the one that the apiserver would make, and follows its flags', async () => {
  await using usual = await createCluster();
  await using other = await withFlags('kube-apiserver', { 'service-cluster-ip-range': '10.0.0.0/12' });
  const [ours, theirs] = await Promise.all([usual, other].map((cluster) => cluster.get('service/kubernetes')));
  const targetPort = Number(new URL(readConnection(usual.kubeconfigPath).server).port);
  expect(theirs.spec.clusterIP).toBe('10.0.0.1');
  expect(ours.metadata.labels).toEqual(theirs.metadata.labels);
  expect(ours.spec).toEqual({
    ...theirs.spec,
    clusterIP: '10.96.0.1',
    clusterIPs: ['10.96.0.1'],
    ports: [{ ...theirs.spec.ports[0], targetPort }],
  });
});

test('a controller-manager whose first request is not a health check still comes to work', async () => {
  await using cluster = await withFlags('kube-controller-manager', { 'leader-elect': true });
  await kubectl(cluster, ['create', 'deployment', 'web', '--image=web']);
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 1);
  expect(await cluster.logs('kube-controller-manager')).not.toMatch(/error retrieving (resource|lease) lock/i);
});

test('a cluster from the bootstrap cache has the objects of one without it', async () => {
  const listBootstrapObjects = async (cluster) => {
    const kinds = ['clusterroles', 'clusterrolebindings', 'roles', 'rolebindings', 'priorityclasses', 'flowschemas'];
    const lists = await Promise.all(kinds.map((kind) => cluster.list(kind, { allNamespaces: true })));
    return lists.flat().map(({ metadata: { name, namespace }, status, ...fields }) => ({ name, namespace, ...fields }));
  };
  // A flag that no other run has, so that the first cluster finds no cached objects.
  const extraArgs = { 'event-ttl': `${3600 + randomInt(10 ** 6)}s` };
  await using uncached = await withFlags('kube-apiserver', extraArgs);
  await using cached = await withFlags('kube-apiserver', extraArgs);
  const getUid = async (cluster) => (await cluster.get('clusterrole/cluster-admin')).metadata.uid;
  expect(await getUid(cached)).toBe(await getUid(uncached));
  await Promise.all([cached.waitForIdle(), uncached.waitForIdle()]);
  expect(await listBootstrapObjects(cached)).toEqual(await listBootstrapObjects(uncached));

  // The early probe excludes these by name.
  const hooks = ['rbac/bootstrap-roles', 'scheduling/bootstrap-system-priority-classes'];
  const checks = await kubectl(cached, ['get', '--raw', '/readyz?verbose']);
  for (const hook of hooks) expect(checks).toContain(`[+]poststarthook/${hook} ok`);
});

test("the simulator makes the apiserver collect its start's garbage twice", async () => {
  await using cluster = await createCluster();
  const countForcedCycles = async () =>
    (await cluster.metrics('kube-apiserver')).sum('go_gc_cycles_forced_gc_cycles_total');
  await expect.poll(countForcedCycles, { timeout: 30_000, interval: 500 }).toBe(2);
});
