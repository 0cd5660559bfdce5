import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { pod } from '../support/objects.ts';
import { isReady, listWarnings, POLL_OPTIONS, pollUntil } from '../support/simulation.ts';

const name = 'rules';
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'password' }, stringData: { value: 'test' } };

let cluster: Cluster;
beforeAll(async () => {
  const directory = createScratchDirectory({
    'secret.yaml': secret,
    'cluster.yaml': { podRules: [{ labels: { job: 'init-password' }, creates: ['secret.yaml'] }] },
  });
  cluster = await createCluster({ name, config: join(directory, 'cluster.yaml') });
});
afterEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const runCli = async (...args: string[]) => (await kubeling([...args, '--name', name])).stdout;
const getWaitingState = ({ status }) => status.containerStatuses?.[0].state.waiting;
const withContainer = (fields: object, spec = {}) => ({
  spec: { containers: [{ name: 'app', image: 'app:1', ...fields }], ...spec },
});
const mountPassword = withContainer(
  { volumeMounts: [{ name: 'keys', mountPath: '/keys' }] },
  { volumes: [{ name: 'keys', secret: { secretName: 'password' } }] },
);

async function runPod(name: string, fields = {}, predicate = isReady) {
  await cluster.apply(pod(name, fields));
  return cluster.waitFor(`pod/${name}`, predicate, POLL_OPTIONS);
}

test.each(['first', 'after a reset'])('a pod waits for the Secret that another pod creates: %s', async () => {
  await runPod('server', mountPassword, getWaitingState);
  await pollUntil(() => listWarnings(cluster, 'server')).toEqual([
    expect.stringMatching(/^FailedMount: .*secret "password" not found.*`creates`/),
  ]);
  await runPod('client', withContainer({ envFrom: [{ secretRef: { name: 'password' } }] }), getWaitingState);
  await pollUntil(() => listWarnings(cluster, 'client')).toEqual([expect.stringMatching(/^Failed: .*`creates`/)]);
  await runPod('init', { labels: { job: 'init-password' } });
  expect((await cluster.get('secret/password')).metadata.managedFields).toMatchObject([
    { manager: 'kubeling-simulator' },
  ]);
  for (const ref of ['pod/server', 'pod/client']) await cluster.waitFor(ref, isReady, POLL_OPTIONS);
});

test('kubeletChecks: false starts a waiting pod', async () => {
  await runPod('server', mountPassword, getWaitingState);
  await using _rule = await cluster.simulate({ kubeletChecks: false });
  expect(isReady(await cluster.get('pod/server'))).toBe(true);
});

test('a pod does not start while its `creates` cannot be applied', async () => {
  await cluster.simulate({ creates: { ...secret, metadata: { name: 'password', namespace: 'later' } } });
  expect(getWaitingState(await runPod('init', {}, getWaitingState))).toEqual({
    reason: 'InvalidSimulation',
    message: expect.stringMatching(/Cannot apply Secret password .*"later" not found/),
  });
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'later' } });
  await cluster.waitFor('pod/init', isReady, POLL_OPTIONS);
});

test('kube-webhook-certgen creates its Secret and patches the CA bundle, without a rule', async () => {
  const runCertgen = (...args: string[]) =>
    runPod(
      args[0],
      withContainer({
        image: 'registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.6.0',
        args: [...args, '--namespace=$(POD_NAMESPACE)', '--secret-name', 'tls'],
        env: [{ name: 'POD_NAMESPACE', valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } } }],
      }),
    );
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'hook' },
    webhooks: [
      {
        name: 'hook.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace: 'default', name: 'hook' } },
      },
    ],
  });
  await runCertgen('create', '--host=hook,hook.$(POD_NAMESPACE).svc');
  await runCertgen('patch', '--webhook-name=hook', '--patch-mutating=false', '--patch-failure-policy=Ignore');
  const { data } = await cluster.get('secret/tls');
  const [ca, certificate] = [data.ca, data.cert].map((pem) => new X509Certificate(Buffer.from(pem, 'base64')));
  expect([certificate.verify(ca.publicKey), certificate.checkHost('hook.default.svc')]).toEqual([
    true,
    'hook.default.svc',
  ]);
  expect((await cluster.get('validatingwebhookconfiguration/hook')).webhooks).toMatchObject([
    { failurePolicy: 'Ignore', clientConfig: { caBundle: data.ca } },
  ]);

  await cluster.remove('pod/create');
  await cluster.waitForDeletion('pod/create');
  await cluster.remove('secret/tls');
  await runCertgen('create', '--host=hook', '--secret-type=kubernetes.io/tls');
  expect(Object.keys((await cluster.get('secret/tls')).data)).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
});

test('a rule matches a normalized image', async () => {
  await using _rule = await cluster.simulate({ image: 'nginx', outcome: 'never-ready' });
  const running = await runPod(
    'web',
    withContainer({ image: 'docker.io/nginx:1.27' }),
    ({ status }) => status.phase === 'Running',
  );
  expect(isReady(running)).toBe(false);
});

test('a rule that never matched is reported by its removal, and by a reset', async () => {
  await runPod('web');
  const report = /The pod rule for \{"image":"ngnix"\} never matched a pod.*images: app:1\./s;
  const rule = await cluster.simulate({ image: 'ngnix', outcome: 'fail' });
  await expect(rule.remove()).rejects.toThrow(report);
  await rule.remove();
  await cluster.simulate({ image: 'ngnix', outcome: 'fail' });
  await expect(cluster.reset()).rejects.toThrow(report);
  expect(await cluster.list('pods')).toEqual([]);
});

test('a rule in a checkpoint is not reported by a restore', async () => {
  await cluster.simulate({ image: 'app', outcome: 'crash-loop' });
  await cluster.restore(await cluster.checkpoint());
  expect(getWaitingState(await runPod('web', {}, getWaitingState)).reason).toBe('CrashLoopBackOff');
});

test('kubeling simulate adds and removes a rule, whose match survives a restart of the simulator', async () => {
  const output = await runCli('simulate', '-n', 'default', '-l', 'app=web', '--exit-code', '3');
  const [id] = output.match(/\b[0-9a-f]{8}\b/);
  const { status } = await runPod('web', { labels: { app: 'web' } }, getWaitingState);
  expect(status.containerStatuses[0].lastState.terminated.exitCode).toBe(3);
  await cluster.remove('pod/web');
  await cluster.waitForDeletion('pod/web', POLL_OPTIONS);
  await cluster.stopComponent('simulator');
  await cluster.startComponent('simulator');
  expect(await runCli('simulate', '--remove', id)).toBe(`Removed the rule ${id}.`);
  await expect(runCli('simulate', '--remove', id)).rejects.toThrow('There is no pod rule');
  await expect(runCli('simulate', '-l', 'app!=web', '--cpu', '1')).rejects.toThrow('KEY=VALUE');
});
