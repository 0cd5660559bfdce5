// The baseline: the same binaries launched the conventional way. RSA keys, upstream defaults with the client
// rate limits lifted, plain-HTTP etcd, and no kubelet of any kind, so it stops the clock when pods are bound, not Running.
//
//   baseline.ts BIN_DIR [NODES=1] [PODS=1] [IDLE_MS=0]     prints {"readyMs","nodesMs","podsMs","totalMs","idleMb"}
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getResidentMb } from './usage.ts';

if (!process.argv[2]) throw new Error('usage: baseline.ts BIN_DIR [NODES] [PODS] [IDLE_MS]');
const binDir = resolve(process.argv[2]);
const [nodes = 1, pods = 1, idleMs = 0] = process.argv.slice(3).map(Number);
const dir = mkdtempSync(join(tmpdir(), 'baseline-'));
const children: ChildProcess[] = [];
const deadline = Date.now() + 600_000;

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

function writeCredentials(server: string): Agent {
  const certify = (name: string, subject: string, ...rest: string[]) =>
    execFileSync(
      'openssl',
      [
        'req',
        '-x509',
        '-newkey',
        'rsa:2048',
        '-nodes',
        '-keyout',
        `${name}.key`,
        '-out',
        `${name}.crt`,
        '-subj',
        subject,
        ...rest,
      ],
      { cwd: dir, stdio: 'ignore' },
    );
  certify('ca', '/CN=ca');
  certify(
    'admin',
    '/O=system:masters/CN=admin',
    '-CA',
    'ca.crt',
    '-CAkey',
    'ca.key',
    '-addext',
    'subjectAltName=IP:127.0.0.1',
    '-addext',
    'basicConstraints=CA:FALSE',
  );
  writeFileSync(
    join(dir, 'kubeconfig'),
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'c',
      clusters: [{ name: 'c', cluster: { server, 'certificate-authority': 'ca.crt' } }],
      users: [{ name: 'c', user: { 'client-certificate': 'admin.crt', 'client-key': 'admin.key' } }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    }),
  );
  const read = (name: string) => readFileSync(join(dir, name));
  return new Agent({
    ca: read('ca.crt'),
    cert: read('admin.crt'),
    key: read('admin.key'),
    keepAlive: true,
    maxSockets: 16,
  });
}

function launch(name: string, flags: Record<string, unknown>): void {
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  children.push(spawn(join(binDir, name), args, { cwd: dir, stdio: 'ignore' }));
}

async function waitUntil(condition: () => Promise<unknown>, intervalMs: number): Promise<void> {
  while (!(await condition().catch(() => false))) {
    const dead = children.find((child) => child.exitCode !== null);
    if (dead) throw new Error(`${dead.spawnfile} exited with code ${dead.exitCode}`);
    if (Date.now() > deadline) throw new Error('timed out');
    await sleep(intervalMs);
  }
}

async function measure(): Promise<Record<string, number>> {
  const start = performance.now();
  const [etcd, peer, api] = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
  const agent = writeCredentials(`https://${api}`);
  const call = (path: string, body?: object) =>
    new Promise<string>((done, fail) => {
      const options = { agent, method: body ? 'POST' : 'GET', headers: { 'content-type': 'application/json' } };
      request(`https://${api}${path}`, options, async (response) => {
        const text = Buffer.concat(await response.toArray()).toString();
        if (Number(response.statusCode) < 300) done(text);
        else fail(new Error(`${path}: ${text}`));
      })
        .on('error', fail)
        .end(body && JSON.stringify(body));
    });

  launch('etcd', {
    'data-dir': 'etcd',
    'listen-client-urls': `http://${etcd}`,
    'advertise-client-urls': `http://${etcd}`,
    'listen-peer-urls': `http://${peer}`,
  });
  launch('kube-apiserver', {
    'etcd-servers': `http://${etcd}`,
    'bind-address': '127.0.0.1',
    'secure-port': api.split(':')[1],
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'service-cluster-ip-range': '10.96.0.0/16',
    'tls-cert-file': 'admin.crt',
    'tls-private-key-file': 'admin.key',
    'client-ca-file': 'ca.crt',
    'authorization-mode': 'Node,RBAC',
    'service-account-key-file': 'admin.key',
    'service-account-signing-key-file': 'admin.key',
    'service-account-issuer': 'baseline',
    'enable-priority-and-fairness': false,
    'max-requests-inflight': 0,
    'max-mutating-requests-inflight': 0,
  });
  await waitUntil(() => call('/readyz'), 20);
  const client = { kubeconfig: 'kubeconfig', 'secure-port': 0, 'kube-api-qps': 5000, 'kube-api-burst': 10000 };
  launch('kube-controller-manager', {
    ...client,
    'root-ca-file': 'ca.crt',
    'service-account-private-key-file': 'admin.key',
    'node-monitor-grace-period': '1h',
  });
  launch('kube-scheduler', client);
  await waitUntil(() => call('/api/v1/namespaces/default/serviceaccounts/default'), 20);
  const ready = performance.now();

  const capacity = { cpu: '32', memory: '256Gi', pods: '110' };
  await Promise.all(
    Array.from({ length: nodes }, (_, index) =>
      call('/api/v1/nodes', {
        metadata: { name: `node-${index}`, labels: { 'kubernetes.io/hostname': `node-${index}` } },
        status: {
          capacity,
          allocatable: capacity,
          conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date() }],
        },
      }),
    ),
  );
  await waitUntil(
    async () => !(await call('/api/v1/nodes?resourceVersion=0')).includes('not-ready'),
    nodes > 100 ? 250 : 20,
  );
  const nodesReady = performance.now();

  const labels = { app: 'load' };
  const deployments = '/apis/apps/v1/namespaces/default/deployments';
  await call(deployments, {
    metadata: { name: 'load' },
    spec: {
      replicas: pods,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } },
    },
  });
  const intervalMs = pods > 100 ? 250 : 20;
  await waitUntil(async () => JSON.parse(await call(`${deployments}/load`)).status.replicas === pods, intervalMs);
  await waitUntil(
    async () => JSON.parse(await call('/api/v1/pods?fieldSelector=spec.nodeName%3D&limit=1')).items.length === 0,
    intervalMs,
  );
  const end = performance.now();
  agent.destroy();
  const spans = { readyMs: ready - start, nodesMs: nodesReady - ready, podsMs: end - nodesReady, totalMs: end - start };
  return Object.fromEntries(Object.entries(spans).map(([name, ms]) => [name, Math.round(ms)]));
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});
const spans = await measure();
await sleep(idleMs);
console.log(JSON.stringify({ ...spans, idleMb: getResidentMb(children.map(({ pid }) => Number(pid))) }));
process.exit(0);
