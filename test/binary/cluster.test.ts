import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { openCluster } from 'kubeling';
import { beforeAll, expect, test, vi } from 'vitest';
import {
  findLeftovers,
  findProcesses,
  getFromComponent,
  getJson,
  getListenAddresses,
  getPids,
  getStateDirectory,
  getStatus,
} from '../support/inspect.ts';
import { cliPath, createScratchDirectory, kubectl, kubeling } from '../support/kubeling.ts';

const cluster = { name: 'default' };
const CORE_COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const POLL_OPTIONS = { timeout: 60_000, interval: 100 };
let created: { stdout: unknown; stderr: unknown };

beforeAll(async () => {
  // Nothing listens there, so any use of the proxy would fail.
  const proxy = 'http://127.0.0.1:9';
  created = await kubeling(['create', 'cluster'], {
    env: { HTTPS_PROXY: proxy, https_proxy: proxy, HTTP_PROXY: proxy, NO_PROXY: '', no_proxy: '', ETCD_NAME: 'other' },
  });
});

test('the instant that create returns, kubectl creates a Deployment whose pod is scheduled', async () => {
  await kubectl(cluster, ['create', 'deployment', 'web', '--image=web']);
  await kubectl(cluster, ['run', 'bare', '--image=web']);
  await kubectl(cluster, ['rollout', 'status', 'deployment/web', '--timeout=60s']);
  const node = await kubectl(cluster, ['get', 'pods', '-l', 'app=web', '-o', 'jsonpath={.items[0].spec.nodeName}']);
  expect(await kubectl(cluster, ['get', 'nodes', '-o', 'name'])).toBe(`node/${node}`);
});

test('results go to stdout, and progress to stderr in plain lines', () => {
  expect(created.stdout).toMatch(
    /^The cluster default is ready: Kubernetes 1.34.3 at https:\/\/127.0.0.1:\d+\nTry: kubectl --context kubeling-default/,
  );
  expect(created.stderr).toContain('  kube-apiserver: ready');
  expect(created.stderr).not.toContain('\u001b');
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).toContain('current-context: kubeling-default');
});

test.each(CORE_COMPONENTS)(
  '%s serves health and metrics over verified TLS, and denies metrics to an anonymous client',
  async (component) => {
    expect((await getFromComponent('default', component, component === 'etcd' ? '/health' : '/healthz')).status).toBe(
      200,
    );
    expect((await getFromComponent('default', component, '/metrics')).text).toContain('process_cpu_seconds_total');
    const anonymous = getFromComponent('default', component, '/metrics', { as: false });
    if (component === 'etcd') await expect(anonymous).rejects.toThrow();
    else expect((await anonymous).status).toBe(403);
  },
);

test('every socket is on loopback, and every key is private', async () => {
  const addresses = findProcesses('default').flatMap(getListenAddresses);
  expect(addresses.length).toBeGreaterThanOrEqual(6);
  expect(addresses.filter((address) => !address.startsWith('127.0.0.1:'))).toEqual([]);
  const files = readdirSync(getStateDirectory('default'), { recursive: true }).map((file) =>
    join(getStateDirectory('default'), file),
  );
  const holdsKey = (file: string) =>
    statSync(file).isFile() &&
    statSync(file).size < 1e5 &&
    /PRIVATE KEY|client-key-data/.test(readFileSync(file, 'latin1'));
  const keys = [...files, process.env.KUBECONFIG].filter(holdsKey);
  expect(keys.length).toBeGreaterThan(20);
  expect(keys.filter((file) => (statSync(file).mode & 0o777) !== 0o600)).toEqual([]);
});

test('the apiserver reaches etcd through a socket in a private directory', async () => {
  const { 'kube-apiserver': pid } = await getPids('default');
  const path = /--etcd-servers=unix:\/\/([^\0]+)/.exec(readFileSync(`/proc/${pid}/cmdline`, 'utf8'))?.[1] as string;
  const socket = resolve(readlinkSync(`/proc/${pid}/cwd`), path);
  expect(statSync(socket).isSocket()).toBe(true);
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
});

test('RBAC holds a service account to its role', async () => {
  await kubectl(cluster, ['create', 'serviceaccount', 'reader']);
  await kubectl(cluster, ['create', 'rolebinding', 'reader', '--clusterrole=view', '--serviceaccount=default:reader']);
  const token = await kubectl(cluster, ['create', 'token', 'reader']);
  const config = await getJson('kubeconfig');
  config.users[0].user = { token };
  const asReader = (...args: string[]) =>
    kubectl(cluster, ['--kubeconfig', join(createScratchDirectory({ config }), 'config'), ...args]);
  expect(await asReader('get', 'pods', '-o', 'name')).toContain('pod/bare');
  await expect(asReader('get', 'secrets')).rejects.toThrow(/system:serviceaccount:default:reader" cannot list/);
});

test('a streaming list is served or cleanly rejected, and never left to hang', async () => {
  const query =
    'watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1';
  const { status, text } = await getFromComponent('default', 'kube-apiserver', `/api/v1/pods?${query}`);
  if (status === 200) expect(text).toContain('k8s.io/initial-events-end');
  else expect([status, text]).toEqual([422, expect.stringContaining('sendInitialEvents is forbidden')]);
});

test('deleting an owner or a namespace collects what it held', async () => {
  await kubectl(cluster, ['create', 'namespace', 'doomed']);
  await kubectl(cluster, ['create', 'deployment', 'inner', '--image=web', '-n', 'doomed']);
  await kubectl(cluster, ['delete', 'deployment', 'web']);
  await kubectl(cluster, ['delete', 'namespace', 'doomed', '--timeout=60s']);
  expect(await kubectl(cluster, ['get', 'pods,replicasets', '-A', '-o', 'name'])).toBe('pod/bare');
});

test('logs can be read, followed and exported without keys', async () => {
  expect((await kubeling(['logs', 'kube-scheduler'])).stdout).toContain('Serving securely');
  expect((await kubeling(['logs', 'etcd', '--tail', '2'], { lines: true })).stdout).toHaveLength(2);
  await expect(kubeling(['logs', 'scheduler'])).rejects.toThrow('Did you mean kube-scheduler?');

  const following = execa(process.execPath, [cliPath, 'logs', 'kube-scheduler', '-f'], { reject: false });
  let seen = '';
  following.stdout.on('data', (chunk) => {
    seen += chunk;
  });
  await kubeling(['stop', 'component', 'kube-scheduler']);
  await kubeling(['start', 'component', 'kube-scheduler']);
  await vi
    .waitFor(() => expect(seen.match(/Serving securely/g)).toHaveLength(2), POLL_OPTIONS)
    .finally(() => following.kill());

  const directory = join(createScratchDirectory(), 'new directory');
  await kubeling(['export', 'logs', directory]);
  expect(readdirSync(directory)).toEqual(
    expect.arrayContaining(['cluster.json', ...CORE_COMPONENTS.map((name) => `${name}.log`)]),
  );
  expect(
    readdirSync(directory).filter((file) => /PRIVATE KEY/.test(readFileSync(join(directory, file), 'utf8'))),
  ).toEqual([]);
});

test('a component that exits makes the cluster degraded, and start repairs it alone', async () => {
  const before = await getPids('default');
  process.kill(before['kube-scheduler'], 'SIGKILL');
  await vi.waitFor(
    async () => expect((await kubeling(['get', 'clusters'])).stdout).toContain('degraded (down: kube-scheduler)'),
    POLL_OPTIONS,
  );
  await kubeling(['start', 'cluster']);
  expect(await getStatus('default')).toBe('running');
  expect({ ...(await getPids('default')), 'kube-scheduler': 0 }).toEqual({ ...before, 'kube-scheduler': 0 });
});

test('objects survive a stop, and a SIGKILL of every component', async () => {
  await kubeling(['stop', 'cluster']);
  expect([await getStatus('default'), findProcesses('default')]).toEqual(['stopped', []]);
  await kubeling(['start', 'cluster']);
  await kubectl(cluster, ['create', 'configmap', 'last-words']);
  for (const pid of findProcesses('default')) process.kill(pid, 'SIGKILL');
  await vi.waitFor(async () => expect(await getStatus('default')).toBe('stopped'), POLL_OPTIONS);
  await kubeling(['start', 'cluster']);
  expect(await kubectl(cluster, ['get', 'pod/bare', 'configmap/last-words', '-o', 'name'])).toBe(
    'pod/bare\nconfigmap/last-words',
  );
  await kubectl(cluster, ['run', 'fresh', '--image=web']);
  await kubectl(cluster, ['wait', '--for=condition=Ready', 'pod/fresh', '--timeout=10s']);
});

test('delete ends under an open watch, leaves no resources, and can be repeated', async () => {
  await using opened = await openCluster();
  const watching = opened.waitFor('configmap/never', () => true, { timeout: '3s' }).catch(() => 'ended');
  expect((await kubeling(['delete', 'cluster'])).stdout).toBe('Deleted the cluster default.');
  expect(findLeftovers('default')).toEqual([]);
  expect(readFileSync(process.env.KUBECONFIG, 'utf8')).not.toContain('kubeling-default');
  expect((await kubeling(['delete', 'cluster'])).stdout).toBe('There is no cluster named default.');
  expect(await watching).toBe('ended');
});
