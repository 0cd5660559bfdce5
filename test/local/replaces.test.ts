import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { findFreePort } from '../../src/support/ports.ts';
import { getStateDirectory } from '../support/inspect.ts';
import {
  cliPath,
  createScratchDirectory,
  createUniqueName,
  kubectl,
  kubeling,
  projectRoot,
  runtimeConfig,
} from '../support/kubeling.ts';
import { configMap, deployment } from '../support/objects.ts';
import { createWebhookProbe, issueCertificate, service, serviceWebhook } from '../support/services.ts';
import { isReady, listWarnings, pollUntil } from '../support/simulation.ts';

const command = [process.execPath, join(projectRoot, 'testdata/replaced/server.mjs')];
const replaces = 'deployment/manager';
const httpPort = await findFreePort();
const httpsPort = await findFreePort();
const { cert, key, caBundle } = issueCertificate('manager');

const buildDeployment = (overrides = {}) => {
  const probe = (path: string) => ({
    httpGet: { path, port: 'http' },
    periodSeconds: 1,
    timeoutSeconds: 30,
    failureThreshold: 1,
  });
  const manager = {
    name: 'manager',
    image: 'manager:1',
    command: ['/manager', '--leader-elect'],
    args: ['--pod=$(POD_NAME)', '$$(POD_NAME)'],
    envFrom: [{ prefix: 'SETTING_', configMapRef: { name: 'settings' } }],
    env: [
      { name: 'HTTP_PORT', value: String(httpPort) },
      { name: 'HTTPS_PORT', value: String(httpsPort) },
      { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'CPUS', valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } },
      { name: 'log.level', valueFrom: { configMapKeyRef: { name: 'settings', key: 'level' } } },
    ],
    resources: { limits: { cpu: '1500m' } },
    ports: [{ name: 'http', containerPort: httpPort }],
    startupProbe: { exec: { command: ['test', '-f', '/kubeling test/level'] }, timeoutSeconds: 30 },
    readinessProbe: probe('/readyz'),
    livenessProbe: { ...probe('/healthz'), failureThreshold: 60 },
    volumeMounts: [
      { name: 'tls', mountPath: '/tmp/k8s-webhook-server/serving-certs' },
      { name: 'settings', mountPath: '/kubeling test' },
      { name: 'settings', mountPath: '/etc/kubeling-test.conf', subPath: 'level' },
      { name: 'cache', mountPath: '/var/cache/kubeling-test' },
    ],
    ...overrides,
  };
  const volumes = [
    { name: 'tls', secret: { secretName: 'tls' } },
    { name: 'settings', configMap: { name: 'settings' } },
    { name: 'cache', emptyDir: {} },
  ];
  return deployment('manager', 2, { spec: { containers: [manager], volumes } });
};

let cluster: Cluster;
let api: ApiClient;
beforeAll(async () => {
  const ports = [
    { name: 'https', port: 443, targetPort: httpsPort },
    { name: 'http', port: 80, targetPort: 'http' },
  ];
  const objects = [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls' }, stringData: { 'tls.crt': cert, 'tls.key': key } },
    configMap('settings', { level: 'info' }),
    buildDeployment(),
    service('manager', httpsPort, { ports }),
    serviceWebhook('manager', { caBundle }),
  ];
  const manifests = [createScratchDirectory({ 'objects.json': { apiVersion: 'v1', kind: 'List', items: objects } })];
  cluster = await createCluster({ ...runtimeConfig, name: createUniqueName(), manifests });
  api = new ApiClient(readConnection(cluster.kubeconfigPath));
});
afterAll(() => cluster?.delete());

const callProcess = async (action: string, value = '') =>
  (
    await fetch(`http://127.0.0.1:${httpPort}/${action}?${new URLSearchParams({ value })}`, {
      headers: { connection: 'close' },
    })
  ).json();
const callWebhook = () => createWebhookProbe(api, 'manager');
const getPodName = async () => (await callProcess('identity')).env.POD_NAME;

describe('a process that replaces a container', () => {
  let operator: Awaited<ReturnType<Cluster['spawn']>>;
  beforeAll(async () => {
    operator = await cluster.spawn(command, { replaces, keepOnReset: true });
  });
  afterAll(() => operator?.stop());

  test("has the container's arguments, environment and service account, and no kubeconfig", async () => {
    const { args, env, uid, cwd } = await callProcess('identity');
    expect(env).toMatchObject({ SETTING_level: 'info', 'log.level': 'info', CPUS: '2' });
    expect(env).not.toHaveProperty('KUBECONFIG');
    expect(args).toEqual(['--leader-elect', `--pod=${env.POD_NAME}`, '$(POD_NAME)']);
    expect([uid, cwd]).toEqual([process.getuid(), process.cwd()]);
    expect((await callProcess('api', '/api/v1/secrets')).message).toContain(
      '"system:serviceaccount:default:default" cannot list',
    );
  });

  test('sees its volumes, with updates, and nothing else sees them', async () => {
    expect(await callProcess('read', '/kubeling test/level')).toBe('info');
    expect(await callProcess('write', '/kubeling test/other')).toBe('EROFS');
    expect(await callProcess('write', '/var/cache/kubeling-test/entry')).toBeNull();
    await cluster.patch('configmap/settings', { data: { level: 'debug', added: 'new' } });
    await pollUntil(() => callProcess('read', '/kubeling test/added')).toBe('new');
    expect(await callProcess('read', '/kubeling test/level')).toBe('debug');
    expect(await callProcess('read', '/etc/kubeling-test.conf')).toBe('info');
    expect(['/kubeling test', '/etc/kubeling-test.conf', '/var/cache/kubeling-test'].filter(existsSync)).toEqual([]);
  });

  test('receives webhook calls, services/proxy and an APIService', async () => {
    expect(await callWebhook()).toContain(`denied by process ${operator.pid}`);
    await pollUntil(() =>
      api.get('/api/v1/namespaces/default/services/manager:http/proxy/read?value=/kubeling%20test/level').catch(String),
    ).toBe('debug');
    const spec = {
      group: 'local.example.com',
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      caBundle,
    };
    await cluster.apply({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.local.example.com' },
      spec: { ...spec, service: { namespace: 'default', name: 'manager' } },
    });
    await pollUntil(() => api.get('/apis/local.example.com/v1').catch(String)).toMatchObject({
      groupVersion: 'served-locally/v1',
    });
    await cluster.remove('apiservice/v1.local.example.com');
  });

  test('kubectl logs and port-forward reach it', async () => {
    const localPort = await findFreePort();
    const controller = new AbortController();
    const forwarder = kubeling(
      ['kubectl', '--name', cluster.name, '--', 'port-forward', 'service/manager', `${localPort}:80`],
      {
        cancelSignal: controller.signal,
        reject: false,
      },
    );
    try {
      for (const text of ['first', 'second']) {
        const print = () =>
          fetch(`http://127.0.0.1:${localPort}/print?value=${text}`, { headers: { connection: 'close' } });
        await pollUntil(() => print().then((response) => response.text(), String)).toBe('null');
      }
    } finally {
      controller.abort();
      await forwarder;
    }
    await operator.waitForOutput('second');
    expect(await kubectl(cluster, ['logs', replaces, '--tail=2'])).toBe('first\nsecond');
  });

  test('a proxy request does not reach another program on this machine', async () => {
    const { port } = new URL(api.connection.server);
    await expect(api.get(`/api/v1/namespaces/default/pods/${await getPodName()}:${port}/proxy/`)).rejects.toThrow(
      `port ${port} belongs to another program`,
    );
  });

  test('a second process is refused', async () => {
    await expect(cluster.spawn(command, { replaces })).rejects.toThrow('Another process already replaces');
  });

  test('a failing readiness probe makes the pods unready', async () => {
    const name = await getPodName();
    await callProcess('fail', '/readyz');
    await cluster.waitFor(replaces, ({ status }) => !status.readyReplicas);
    await pollUntil(() => listWarnings(cluster, name)).toContain(
      'Unhealthy: Readiness probe failed: HTTP probe failed with statuscode: 500',
    );
    await pollUntil(callWebhook).toContain('has no ready pod');
  });

  test('it is restarted for a new template, and after a reset', async () => {
    await cluster.apply(buildDeployment({ args: ['--changed'] }));
    await cluster.waitForRollout(replaces);
    await pollUntil(() => callProcess('identity').catch(String)).toMatchObject({
      args: ['--leader-elect', '--changed'],
    });
    await cluster.reset();
    expect((await callProcess('identity')).args).toHaveLength(3);
    expect(await callWebhook()).toContain(`denied by process ${operator.pid}`);
  });

  test('after a stop, the pods are simulated again and no file is left', async () => {
    await operator.stop();
    await pollUntil(callWebhook).toContain('are simulated');
    expect(readdirSync(getStateDirectory(cluster.name)).filter((name) => name.startsWith('replacement'))).toEqual([]);
  });
});

test('an exit shows in the status and fails the next wait', async () => {
  await using operator = await cluster.spawn(command, { replaces });
  const name = await getPodName();
  await expect(callProcess('exit', '3')).rejects.toThrow();
  await pollUntil(
    async () => (await cluster.get(`pod/${name}`)).status.containerStatuses[0].lastState.terminated?.exitCode,
  ).toBe(3);
  await expect(cluster.waitFor(`pod/${name}`, isReady)).rejects.toThrow('exited with code 3');
  expect(await operator.exited()).toBe(3);
});

test('errors name their cause', async () => {
  await expect(cluster.spawn(command, { replaces: 'deployment/other' })).rejects.toThrow('has manager in default');
  await expect(cluster.spawn(command, { replaces: 'statefulset/a' })).rejects.toThrow('only a Deployment');
  await expect(cluster.spawn(command, { replaces, container: 'manger' })).rejects.toThrow('no container manger');
  await expect(cluster.spawn(command, { replaces, serviceAccount: 'a' })).rejects.toThrow('Remove `serviceAccount`');
  await expect(cluster.spawn('./missing', { replaces })).rejects.toThrow('there is no such program');
  await expect(cluster.spawn('false', { replaces })).rejects.toThrow('ended before deployment/manager was ready');
  await using server = createServer().listen(httpPort, '127.0.0.1');
  await once(server, 'listening');
  await expect(cluster.spawn(command, { replaces })).rejects.toThrow(`uses port ${httpPort}, on which another program`);
});

test('the command line prints the output, and fails when the liveness probe does', async () => {
  const livenessProbe = {
    httpGet: { path: '/healthz', port: 'http' },
    periodSeconds: 1,
    failureThreshold: 1,
    timeoutSeconds: 30,
  };
  const startupProbe = { tcpSocket: { port: 'http' }, failureThreshold: 60 };
  await cluster.patch(replaces, {
    spec: { template: { spec: buildDeployment({ livenessProbe, startupProbe }).spec.template.spec } },
  });
  // Root needs no user namespace, so it runs the command as another user, who has its files and no capability.
  const dropsRoot = process.getuid() === 0 ? ['unshare', '--map-user=1000', '--map-group=1000'] : [];
  const [program, ...args] = [...dropsRoot, process.execPath, cliPath];
  const result = await execa(
    program,
    [...args, 'spawn', '--name', cluster.name, '--replaces', replaces, '--', ...command],
    {
      env: { FAILING_PATH: '/healthz' },
      reject: false,
    },
  );
  expect(result).toMatchObject({ exitCode: 1, stdout: 'listening' });
  expect(result.stderr).toContain('Liveness probe failed: HTTP probe failed with statuscode: 500');
});
