// Each setting is checked on the running component.
import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { findFreePort } from '../../src/support/ports.ts';
import { getFromComponent, getJson, getListenAddresses, getPids, getStateDirectory } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling } from '../support/kubeling.ts';
import { configMap, deployment, pod } from '../support/objects.ts';

const POLL_OPTIONS = { timeout: 60_000, interval: 100 };
/** Some releases name its fields as Go does, with a capital. */
async function fetchConfigz({ name }: Cluster, component: string) {
  const { text } = await getFromComponent(name, component, '/configz');
  return JSON.parse(text.replace(/"(QPS|[A-Z])(?=\w*":)/g, (start) => start.toLowerCase())).componentconfig;
}

describe('a cluster with many settings', () => {
  let cluster: Cluster;
  let port: number;

  beforeAll(async () => {
    port = await findFreePort();
    const directory = createScratchDirectory({
      'scheduler.yaml':
        'apiVersion: kubescheduler.config.k8s.io/v1beta1\nkind: KubeSchedulerConfiguration\nparallelism: 3\nclientConnection: { kubeconfig: /etc/nowhere }\n',
      'audit.yaml':
        'kind: Policy\nrules:\n  - { level: Metadata, verbs: [patch, create], resources: [{ resources: [configmaps] }] }\n',
    });
    const { location } = (await getJson('artifacts')).find(({ name }) => name === 'kube-scheduler');
    cluster = await createCluster({
      featureGates: { ContextualLogging: false },
      networking: { podSubnet: '10.200.0.0/16', nodeCidrMaskSize: 26 },
      components: {
        'kube-apiserver': {
          port,
          extraSANs: ['api.example.com', '192.0.2.7'],
          runtimeConfig: { 'autoscaling/v1': false },
          enableAdmissionPlugins: ['AlwaysPullImages'],
          disableAdmissionPlugins: ['DefaultTolerationSeconds'],
          auditPolicy: join(directory, 'audit.yaml'),
        },
        'kube-controller-manager': {
          controllers: ['*', '-job', '-serviceaccount'],
          allocateNodeCidrs: true,
          extraArgs: { profiling: false },
          env: { GOMAXPROCS: 3 },
        },
        'kube-scheduler': {
          config: join(directory, 'scheduler.yaml'),
          qps: 900,
          burst: 901,
          anonymousMetrics: true,
          logLevel: 4,
          bindAddress: '127.0.0.2',
        },
        second: { kind: 'scheduler', binary: location, leaderElection: true },
      },
    });
  });
  afterAll(() => cluster.delete());

  test("the scheduler runs with the user's config, the rate limits and the log level", async () => {
    expect(await fetchConfigz(cluster, 'kube-scheduler')).toMatchObject({
      parallelism: 3,
      clientConnection: { qps: 900, burst: 901 },
      leaderElection: { leaderElect: false },
    });
    expect(await cluster.logs('kube-scheduler')).toContain('FLAG: --v="4"');
    expect(getListenAddresses((await getPids(cluster.name))['kube-scheduler'])).toEqual([
      expect.stringMatching(/^127.0.0.2:/),
    ]);
  });

  test('anonymous metrics are open where enabled, and nothing else is', async () => {
    const status = async (component: string, path: string) =>
      (await getFromComponent(cluster.name, component, path, { as: false })).status;
    expect([
      await status('kube-scheduler', '/metrics'),
      await status('kube-scheduler', '/configz'),
      await status('second', '/metrics'),
    ]).toEqual([200, 403, 403]);
  });

  test.each(['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'second'])(
    'the gate reaches %s',
    async (component) => {
      expect((await getFromComponent(cluster.name, component, '/metrics')).text).toMatch(
        /kubernetes_feature_enabled{name="ContextualLogging",.*} 0/,
      );
    },
  );

  test('an additional scheduler binds the pods that name it, under a lease of its own', async () => {
    await cluster.apply(pod('chosen', { spec: { schedulerName: 'second' } }));
    const bound = await cluster.waitFor('pod/chosen', (each) => each.spec.nodeName);
    expect((await cluster.get('lease/second', { namespace: 'kube-system' })).spec.holderIdentity).toBeTruthy();
    expect([bound.spec.containers[0].imagePullPolicy, bound.spec.tolerations]).toEqual(['Always', undefined]);
  });

  test('the controller-manager has its controllers, flags, environment and node ranges', async () => {
    const { text } = await getFromComponent(cluster.name, 'kube-controller-manager', '/metrics');
    expect([text.includes('workqueue_depth{name="job"}'), text.includes('workqueue_depth{name="deployment"}')]).toEqual(
      [false, true],
    );
    expect(text).toContain('go_sched_gomaxprocs_threads 3');
    expect((await getFromComponent(cluster.name, 'kube-controller-manager', '/debug/pprof/')).status).toBe(404);
    expect((await cluster.list('nodes'))[0].spec.podCIDR).toMatch(/^10.200.\d+.\d+\/26$/);
  });

  test('an approved certificate request is issued', async () => {
    const key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
    const { stdout } = await execa('openssl', [
      'req',
      '-new',
      '-subj',
      '/CN=asker',
      '-key',
      join(createScratchDirectory({ key }), 'key'),
    ]);
    const spec = { request: btoa(stdout), signerName: 'kubernetes.io/kube-apiserver-client', usages: ['client auth'] };
    await cluster.apply({
      apiVersion: 'certificates.k8s.io/v1',
      kind: 'CertificateSigningRequest',
      metadata: { name: 'asker' },
      spec,
    });
    await kubectl(cluster, ['certificate', 'approve', 'asker']);
    const { status } = await cluster.waitFor('csr/asker', (request) => request.status?.certificate);
    const caName = new X509Certificate(readFileSync(join(getStateDirectory(cluster.name), 'pki/ca.crt')));
    expect(new X509Certificate(atob(status.certificate)).verify(caName.publicKey)).toBe(true);
  });

  test('the apiserver has its port, names, APIs and audit log', async () => {
    expect(
      await kubectl(cluster, [
        '--server',
        `https://127.0.0.1:${port}`,
        '--tls-server-name',
        'api.example.com',
        'get',
        '--raw',
        '/readyz',
      ]),
    ).toBe('ok');
    expect(await kubectl(cluster, ['--tls-server-name', '192.0.2.7', 'get', '--raw', '/readyz'])).toBe('ok');
    expect(
      (await kubectl(cluster, ['api-versions'])).split('\n').filter((api) => api.startsWith('autoscaling')),
    ).toEqual(['autoscaling/v2']);
    await cluster.apply(configMap('audited'));
    await vi.waitFor(async () => {
      const { stdout } = await kubeling(['logs', 'kube-apiserver', '--audit', '--name', cluster.name], { lines: true });
      expect((stdout as string[]).map((line) => JSON.parse(line).objectRef.name)).toContain('audited');
    }, POLL_OPTIONS);
  });
});

test('the production preset elects leaders and runs controllers as their own accounts, and no lease delays a restart', async () => {
  await using cluster = await createCluster({ preset: 'production' });
  expect(await fetchConfigz(cluster, 'kube-scheduler')).toMatchObject({
    clientConnection: { qps: 50, burst: 100 },
    leaderElection: { leaderElect: true },
  });
  expect(await cluster.logs('kube-scheduler')).toContain('FLAG: --v="2"');
  await cluster.waitFor('serviceaccount/deployment-controller', () => true, { namespace: 'kube-system' });

  const listLeaders = async () =>
    (await cluster.list('leases', { namespace: 'kube-system' })).filter(({ metadata }) =>
      metadata.name.startsWith('kube-'),
    );
  const before = await listLeaders();
  await cluster.stop();
  await cluster.start();
  await cluster.apply(deployment('web'));
  await cluster.waitFor('deployment/web', (each) => each.status?.readyReplicas === 1);
  // A Lease that had expired would be the same object with a new holder.
  const after = await listLeaders();
  expect(after.map(({ metadata }) => metadata.name)).toEqual(['kube-controller-manager', 'kube-scheduler']);
  expect(after.filter(({ metadata }) => before.some((old) => old.metadata.uid === metadata.uid))).toEqual([]);
});

test('the plain-HTTP port of an old scheduler serves its metrics', async () => {
  await using cluster = await createCluster({
    kubeVersion: '1.20',
    components: { 'kube-scheduler': { securePort: false } },
  });
  expect((await getFromComponent(cluster.name, 'kube-scheduler', '/metrics', { as: false })).text).toContain(
    'process_cpu_seconds_total',
  );
  expect(getListenAddresses((await getPids(cluster.name))['kube-scheduler'])).toEqual([
    expect.stringMatching(/^127.0.0.1:/),
  ]);
  expect((await kubeling(['metrics', 'kube-scheduler', '-o', 'prometheus', '--name', cluster.name])).stdout).toContain(
    'scheduler_',
  );
});
