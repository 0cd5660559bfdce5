import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, createCluster, serveAdmission } from 'kubeling';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { HttpClient } from '../../src/kube/http.ts';
import { Issuer } from '../../src/pki/issuer.ts';
import { Pki } from '../../src/pki/store.ts';
import { findFreePort } from '../../src/support/ports.ts';
import { createApiClient, listRoutes, listWebhooks, volcanoJob } from '../support/admission.ts';
import { getListenAddresses } from '../support/inspect.ts';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { namespace, pod } from '../support/objects.ts';

let cluster: Cluster;
let pki: Pki;
beforeAll(async () => {
  cluster = await createCluster({ nodes: 0 });
  pki = new Pki(createScratchDirectory(), { durable: false });
  new Issuer(pki).ensure({ server: { caName: 'ca', commonName: 'server', hosts: ['127.0.0.1'] } });
});
afterEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const files = () => ({
  kubeconfig: cluster.kubeconfigPath,
  tlsCertFile: pki.getPath('server.crt'),
  tlsPrivateKeyFile: pki.getPath('server.key'),
  caCertFile: pki.getPath('ca.crt'),
});
const serve = async (options: object) =>
  serveAdmission({ ...files(), port: await findFreePort(), log: () => {}, ...options });
const toFlags = (options: object) =>
  Object.entries(options).map(([name, value]) => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}=${value}`);
const renderConf = (pool: string) =>
  `resourceGroups:\n- resourceGroup: all\n  object: {key: namespace, value: [default, quiet]}\n  labels: {pool: ${pool}}\n`;

test('the command serves a cluster, follows its conf, and withdraws when it is interrupted', async () => {
  const admissionConf = join(createScratchDirectory({ 'conf.yaml': renderConf('first') }), 'conf.yaml');
  const port = await findFreePort();
  const healthz = await findFreePort();
  const options = { ...files(), port, admissionConf, ignoredNamespaces: 'quiet', healthzAddress: `:${healthz}` };
  const more = ['--standalone', '--enable-healthz', '--scheduler-name', 'mine', '--scheduler-name', 'volcano'];
  const server = kubeling(['admission', 'serve', ...toFlags(options), ...more], { reject: false });
  onTestFinished(() => void server.kill());
  let log = '';
  server.stderr.on('data', (chunk) => {
    log += chunk;
  });
  await vi.waitFor(() => expect(log).toContain('Serving'), 60_000);

  expect(await listRoutes(cluster)).toHaveLength(7);
  expect(getListenAddresses(server.pid).sort()).toEqual([`127.0.0.1:${port}`, `127.0.0.1:${healthz}`].sort());
  expect((await new HttpClient({ server: `http://127.0.0.1:${healthz}` }).send('GET', '/healthz')).status).toBe(200);
  expect((await cluster.apply(volcanoJob('job')))[0].spec.schedulerName).toBe('mine');
  const inNoQueue = {
    annotations: { 'scheduling.volcano.sh/queue-name': 'absent' },
    spec: { schedulerName: 'volcano' },
  };
  await expect(cluster.apply(pod('refused', inNoQueue))).rejects.toThrow('queue absent does not exist');
  const [, ignored] = await cluster.apply([namespace('quiet'), pod('ignored', { ...inNoQueue, namespace: 'quiet' })]);
  expect(ignored.spec.nodeSelector).toBeUndefined();

  const getAssignedPool = async (name: string) => (await cluster.apply(pod(name)))[0].spec.nodeSelector?.pool;
  expect(await getAssignedPool('a')).toBe('first');
  writeFileSync(`${admissionConf}.new`, renderConf('second'));
  renameSync(`${admissionConf}.new`, admissionConf);
  expect(await getAssignedPool('b')).toBe('second');
  writeFileSync(admissionConf, renderConf('third').replace('labels', 'lables'));
  await vi.waitFor(() => expect(log).toContain('conf.yaml:4: resourceGroups[0].lables is not a known field'), 20_000);
  expect(await getAssignedPool('c')).toBe('second');

  server.kill('SIGTERM');
  expect((await server).exitCode).toBe(0);
  expect(await listRoutes(cluster)).toEqual([]);
});

test('a later run removes the routes that are no longer enabled', async () => {
  await (await serve({ keepWebhooks: true })).close();
  expect(await listRoutes(cluster)).toHaveLength(7);
  await using _server = await serve({ enabledAdmission: ['/queues/mutate', '/jobs/mutate'] });
  expect(await listRoutes(cluster)).toEqual(['/jobs/mutate', '/queues/mutate']);
  await cluster.apply(pod('unhindered'));
});

test('behind a Service without endpoints, it registers, logs that, and is not ready', async () => {
  const lines: string[] = [];
  const service = { webhookNamespace: 'system', webhookServiceName: 'admission', keepWebhooks: false };
  await using server = await serve({
    ...service,
    enabledAdmission: ['/jobs/validate'],
    log: (line) => lines.push(line),
  });
  expect(await listWebhooks(cluster)).toMatchObject([
    { clientConfig: { service: { namespace: 'system', name: 'admission', path: '/jobs/validate' } } },
  ]);
  expect(lines[0]).toMatch(/cannot reach them yet.*"admission" not found/s);
  const client = new HttpClient({ server: server.url, ca: pki.read('ca.crt') });
  expect((await client.send('GET', '/readyz')).status).toBe(503);
});

test('it rejects what is too large, malformed or not enabled, and keeps its metrics to known callers', async () => {
  await using server = await serve({ enabledAdmission: ['/pods/mutate'], clientCaFile: pki.getPath('ca.crt') });
  const anonymous = { server: server.url, ca: pki.read('ca.crt') };
  const fetchStatus = async (path: string, body?: string) =>
    (await new HttpClient(anonymous).send(body ? 'POST' : 'GET', path, { body })).status;
  expect(await fetchStatus('/pods/mutate', ' '.repeat(9 * 1024 * 1024))).toBe(413);
  expect(await fetchStatus('/pods/mutate', '{"request":null}')).toBe(400);
  expect(await fetchStatus('/pods/mutate')).toBe(405);
  expect(await fetchStatus('/jobs/mutate', '{}')).toBe(404);
  expect([await fetchStatus('/metrics'), await fetchStatus('/catch-up', '{}')]).toEqual([401, 401]);

  await cluster.apply(pod('counted'));
  const known = new HttpClient({ ...anonymous, cert: pki.read('server.crt'), key: pki.read('server.key') });
  const { body } = await known.send('GET', '/metrics');
  expect(body.toString()).toContain('kubeling_admission_reviews_total{route="/pods/mutate",result="allowed"} 1\n');
});

test('certificates may be stored encrypted, and --master replaces the server', async () => {
  const invertBytes = (data: Buffer) => Buffer.from(data.map((byte) => byte ^ 0xff));
  const directory = createScratchDirectory({
    kubeconfig: readFileSync(cluster.kubeconfigPath, 'utf8').replace(
      /https:\/\/127\.0\.0\.1:\d+/,
      `https://127.0.0.1:${await findFreePort()}`,
    ),
  });
  const { kubeconfig: _, ...plain } = files();
  const stored = Object.fromEntries(Object.keys(plain).map((option) => [option, join(directory, option)]));
  for (const option in plain) writeFileSync(stored[option], invertBytes(readFileSync(plain[option])));
  const options = { ...stored, kubeconfig: join(directory, 'kubeconfig'), enabledAdmission: ['/pods/bin-packing'] };

  await expect(serve(options)).rejects.toThrow(`Cannot parse ${stored.tlsCertFile}`);
  await expect(serve({ ...options, decrypt: invertBytes })).rejects.toThrow(
    /Cannot register webhooks at .*ECONNREFUSED/s,
  );
  await using _server = await serve({
    ...options,
    decrypt: invertBytes,
    master: createApiClient(cluster).connection.server,
  });
  expect((await cluster.apply(pod('packed')))[0].spec.schedulerName).toBe('bin-packing-scheduler');
});

test.each([
  [{ port: 65536 }, 2, '--port must be a whole number from 1 to 65535'],
  [{ tlsCertFile: 'absent.crt' }, 1, 'Cannot read absent.crt'],
  [{ admissionConf: 'absent.yaml' }, 2, 'Cannot read absent.yaml'],
])('with %j the command exits with %d', async (options, exitCode, message) => {
  const result = await kubeling(['admission', 'serve', ...toFlags({ ...files(), ...options })], { reject: false });
  expect(result).toMatchObject({ exitCode, stderr: expect.stringContaining(message) });
});

test('the command tells its version', async () => {
  expect((await kubeling(['admission', 'serve', '--version'])).stdout).toMatch(/^\d+\.\d+\.\d+/);
});
