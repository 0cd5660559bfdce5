import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installCondaTool } from '../support/conda.ts';
import { getFromComponent } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, projectRoot } from '../support/kubeling.ts';
import { deployment, pod } from '../support/objects.ts';
import { findCondition, isReady, listWarnings, POLL_OPTIONS, pollUntil } from '../support/simulation.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({ nodes: 2, podRules: [{ image: '*:bad', outcome: 'crash-loop', logs: 'panic' }] });
});
afterAll(() => cluster?.delete());

const buildAnnotations = (fields: Record<string, string>) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [`kubeling/${name}`, value]));

const waitForObject = (ref: string, predicate) => cluster.waitFor(ref, predicate, POLL_OPTIONS);

async function runPod(name: string, metadata = {}, predicate = isReady) {
  await cluster.apply(pod(name, metadata));
  return waitForObject(`pod/${name}`, predicate);
}

const buildTaskSpec = (spec = {}, annotations = {}) => ({
  template: { metadata: { annotations }, spec: { ...pod('task').spec, restartPolicy: 'Never', ...spec } },
});

const buildJob = (name: string, spec: object) => ({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec });

const getWaitingReason = ({ status }) => status.containerStatuses?.[0].state.waiting?.reason;

test('an ordinary pod gets all that a kubelet reports, in one write', async () => {
  const { status, spec } = await runPod('plain');
  expect(status.conditions.map((each) => `${each.type} ${each.status} ${each.observedGeneration}`)).toEqual(
    ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
      (type) => `${type} True 1`,
    ),
  );
  const node = await cluster.get(`node/${spec.nodeName}`);
  expect(status).toMatchObject({
    phase: 'Running',
    observedGeneration: 1,
    hostIP: node.status.addresses[0].address,
    podIP: node.spec.podCIDR.replace('0/24', '2'),
    containerStatuses: [{ name: 'app', ready: true, started: true, restartCount: 0, state: { running: {} } }],
  });
  await (await cluster.simulate({ allowUnmatched: true, namespace: 'elsewhere', outcome: 'fail' })).remove();
  const { text } = await getFromComponent(cluster.name, 'simulator', '/metrics');
  expect(text).toContain('kubeling_simulator_writes_total{resource="pods/status"} 1\n');
  expect(text).toContain('kubeling_simulator_writes_total{resource="nodes"} 4\n');
  expect(text).toContain('kubeling_simulator_writes_total{resource="events"} 3\n');
  expect(text).toContain('kubeling_simulator_pods{phase="Running"} 1\n');
  expect(text).toContain('kubeling_simulator_nodes 2\n');
});

describe('workloads', () => {
  test('helm install --wait: a Deployment, a StatefulSet with a claim, and a hook Job', async () => {
    const helm = await installCondaTool('kubernetes-helm', 'helm');
    const env = { KUBECONFIG: cluster.kubeconfigPath, HOME: createScratchDirectory() };
    const { stdout } = await execa(helm, ['install', 'shop', join(projectRoot, 'testdata/chart'), '--wait'], { env });
    expect(stdout).toContain('STATUS: deployed');
    expect((await cluster.get('job/shop-migrate')).status.succeeded).toBe(1);
    const claim = await cluster.get('pvc/data-shop-db-0');
    expect(claim.status).toMatchObject({ phase: 'Bound', capacity: { storage: '3Gi' } });
    const listSlices = () => cluster.list('endpointslices', { labelSelector: 'kubernetes.io/service-name=shop-web' });
    await pollUntil(async () => (await listSlices())[0]?.endpoints?.map((each) => each.conditions.ready)).toEqual([
      true,
      true,
    ]);

    await cluster.remove('statefulset/shop-db');
    await cluster.remove(claim);
    await cluster.waitForDeletion(`pv/${claim.spec.volumeName}`, POLL_OPTIONS);
  });

  test('a rollout to a crash-looping revision stalls, and rollout undo fixes it', async () => {
    await cluster.apply(deployment('web', 2));
    await kubectl(cluster, ['rollout', 'status', 'deployment/web']);
    await kubectl(cluster, ['set', 'image', 'deployment/web', 'app=app:bad']);
    const listReasons = async () =>
      (await cluster.list('pods', { labelSelector: 'app=web' })).map(getWaitingReason).sort();
    await pollUntil(listReasons).toEqual(['CrashLoopBackOff', undefined, undefined]);
    await expect(kubectl(cluster, ['rollout', 'status', 'deployment/web', '--timeout=500ms'])).rejects.toThrow(
      '1 out of 2 new replicas have been updated',
    );
    await kubectl(cluster, ['rollout', 'undo', 'deployment/web']);
    expect(await kubectl(cluster, ['rollout', 'status', 'deployment/web'])).toContain('successfully rolled out');
    await pollUntil(listReasons).toEqual([undefined, undefined]);
  });

  test('an autoscaler scales up on scripted CPU', async () => {
    const containers = [{ name: 'app', image: 'app:1', resources: { requests: { cpu: '100m' } } }];
    await cluster.apply(deployment('busy', 1, { spec: { containers } }));
    await kubectl(cluster, ['autoscale', 'deployment', 'busy', '--max=3', '--cpu-percent=50']);
    const idle = await waitForObject('hpa/busy', ({ status }) => status.currentMetrics?.[0].resource);
    expect(idle.status.desiredReplicas).toBe(1);
    await using _load = await cluster.simulate({ labels: { app: 'busy' }, cpu: '400m' });
    await waitForObject('deployment/busy', ({ status }) => status.readyReplicas === 3);
  });

  test('a Job with an init container and a sidecar completes, with all of them terminated', async () => {
    const initContainers = [
      { name: 'prepare', image: 'prepare:1' },
      { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' },
    ];
    await cluster.apply(buildJob('batch', buildTaskSpec({ initContainers })));
    await waitForObject('job/batch', (each) => findCondition(each, 'Complete'));
    const [done] = await cluster.list('pods', { labelSelector: 'job-name=batch' });
    const { phase, initContainerStatuses, containerStatuses } = done.status;
    expect(phase).toBe('Succeeded');
    expect(findCondition(done, 'Ready')).toMatchObject({ status: 'False', reason: 'PodCompleted' });
    expect([...initContainerStatuses, ...containerStatuses].map(({ state }) => state.terminated.exitCode)).toEqual([
      0, 0, 0,
    ]);
  });

  test("a failing Job reaches its limit, a CronJob's Job completes and a DaemonSet covers the nodes", async () => {
    const { selector, template } = deployment('agent').spec;
    await cluster.apply([
      buildJob('doomed', {
        backoffLimit: 0,
        ...buildTaskSpec({}, buildAnnotations({ 'exit-code': '3', 'run-time': '200ms' })),
      }),
      { ...buildJob('nightly', { schedule: '@yearly', jobTemplate: { spec: buildTaskSpec() } }), kind: 'CronJob' },
      { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'agent' }, spec: { selector, template } },
    ]);
    await kubectl(cluster, ['create', 'job', 'tonight', '--from=cronjob/nightly']);
    await waitForObject('job/tonight', (each) => findCondition(each, 'Complete'));
    await waitForObject('job/doomed', (each) => findCondition(each, 'Failed')?.reason === 'BackoffLimitExceeded');
    await waitForObject('daemonset/agent', ({ status }) => status.numberReady === 2);
  });
});

describe('pods', () => {
  test('a readiness gate is read, and never forced', async () => {
    const spec = { readinessGates: [{ conditionType: 'example.com/warm' }] };
    const gated = await runPod('gated', { spec }, ({ status }) => status.phase === 'Running');
    expect(findCondition(gated, 'Ready')).toMatchObject({ status: 'False', reason: 'ReadinessGatesNotReady' });
    const status = { conditions: [{ type: 'example.com/warm', status: 'True' }] };
    await cluster.patch('pod/gated', { status }, { type: 'strategic', subresource: 'status' });
    expect(findCondition(await waitForObject('pod/gated', isReady), 'example.com/warm').status).toBe('True');
  });

  test('a new image, a resize and a deadline are followed', async () => {
    const buildSpec = (cpu: string) => ({
      containers: [{ name: 'app', image: 'app:1', resources: { requests: { cpu } } }],
    });
    await runPod('changing', { spec: buildSpec('1') });
    await cluster.patch('pod/changing', { spec: buildSpec('2') }, { type: 'strategic', subresource: 'resize' });
    const resized = await waitForObject('pod/changing', ({ status }) => status.observedGeneration === 2);
    expect(resized.status.containerStatuses[0]).toMatchObject({
      resources: { requests: { cpu: '2' } },
      restartCount: 0,
    });
    await kubectl(cluster, ['set', 'image', 'pod/changing', 'app=app:2']);
    await waitForObject('pod/changing', ({ status }) => status.containerStatuses[0].restartCount === 1);
    await cluster.patch('pod/changing', { spec: { activeDeadlineSeconds: 1 } });
    await waitForObject('pod/changing', ({ status }) => status.reason === 'DeadlineExceeded');
  });

  test('an ephemeral container runs', async () => {
    await runPod('debugged');
    const spec = { ephemeralContainers: [{ name: 'shell', image: 'shell:1' }] };
    await cluster.patch('pod/debugged', { spec }, { type: 'strategic', subresource: 'ephemeralcontainers' });
    const debugged = await waitForObject(
      'pod/debugged',
      ({ status }) => status.ephemeralContainerStatuses?.[0].state.running,
    );
    expect(isReady(debugged)).toBe(true);
  });

  test("deletion waits for the stop delay, and leaves others' finalizers alone", async () => {
    await runPod('held', { finalizers: ['example.com/keep'], annotations: buildAnnotations({ 'stop-delay': '25s' }) });
    await cluster.remove('pod/held', { gracePeriodSeconds: 300 });
    await (await cluster.simulate({ allowUnmatched: true, namespace: 'elsewhere' })).remove();
    expect((await cluster.get('pod/held')).status.phase).toBe('Running');
    await cluster.patch('pod/held', { metadata: { annotations: buildAnnotations({ 'stop-delay': '100ms' }) } });
    const stopped = await waitForObject('pod/held', ({ metadata }) => metadata.deletionGracePeriodSeconds === 0);
    expect([stopped.status.phase, stopped.metadata.finalizers]).toEqual(['Succeeded', ['example.com/keep']]);
    await cluster.patch('pod/held', { metadata: { finalizers: null } });
    await cluster.waitForDeletion('pod/held', POLL_OPTIONS);
  });

  test('an invalid annotation keeps the pod from starting until it is fixed', async () => {
    const { status } = await runPod(
      'typo',
      { annotations: buildAnnotations({ outcome: 'crashloop' }) },
      getWaitingReason,
    );
    const message = expect.stringMatching(/The annotation kubeling\/outcome must be one of .*not "crashloop"/);
    expect(status).toMatchObject({
      phase: 'Pending',
      containerStatuses: [{ state: { waiting: { reason: 'InvalidSimulation', message } } }],
    });
    await pollUntil(() => listWarnings(cluster, 'typo')).toEqual([message]);
    await cluster.patch('pod/typo', { metadata: { annotations: buildAnnotations({ outcome: 'ready' }) } });
    await waitForObject('pod/typo', isReady);
  });

  test('restarts follow the back-off timer', async () => {
    const annotations = buildAnnotations({ outcome: 'oom', 'restart-delay': '100ms', 'start-delay': '100ms' });
    const { status } = await runPod(
      'hungry',
      { annotations },
      (each) => each.status.containerStatuses?.[0].restartCount >= 3,
    );
    expect(status.containerStatuses[0].lastState.terminated).toMatchObject({ reason: 'OOMKilled', exitCode: 137 });
    await cluster.remove('pod/hungry');
  });

  test('a rule is in effect when simulate returns, and is gone when it is removed', async () => {
    await runPod('ruled', { labels: { role: 'ruled' } });
    const rule = await cluster.simulate({ labels: { role: 'ruled' }, outcome: 'never-ready' });
    expect(isReady(await cluster.get('pod/ruled'))).toBe(false);
    await rule.remove();
    expect(isReady(await cluster.get('pod/ruled'))).toBe(true);
    await expect(cluster.simulate({ outcome: 'crash', runtime: 1 } as never)).rejects.toThrow(
      /2 errors in the pod rule.*Did you mean crash-loop\?.*Did you mean runTime\?/s,
    );
  });
});

describe("the kubelet's API", () => {
  test('logs: tail, timestamps, a byte limit, since and follow', async () => {
    await runPod('talker', { annotations: buildAnnotations({ logs: 'one\ntwo\nthree\n' }) });
    expect(await kubectl(cluster, ['logs', 'talker', '--tail=2', '--timestamps'])).toMatch(/^\S+Z two\n\S+Z three$/);
    expect(await kubectl(cluster, ['logs', 'talker', '--limit-bytes=6'])).toBe('one\ntw');
    expect(await kubectl(cluster, ['logs', 'talker', '--since-time=2100-01-01T00:00:00Z'])).toBe('');

    const following = kubeling(['kubectl', '--name', cluster.name, '--', 'logs', '-f', 'talker']);
    let seen = '';
    following.stdout.on('data', (chunk) => {
      seen += chunk;
    });
    await pollUntil(() => seen).toBe('one\ntwo\nthree\n');
    await cluster.patch('pod/talker', {
      metadata: { annotations: buildAnnotations({ logs: 'one\ntwo\nthree\nfour' }) },
    });
    await pollUntil(() => seen).toBe('one\ntwo\nthree\nfour\n');
    await cluster.remove('pod/talker');
    expect((await following).exitCode).toBe(0);
  });

  test('logs: previous, and of a container that never started', async () => {
    const containers = [{ name: 'app', image: 'app:bad' }];
    await runPod('crasher', { spec: { containers } }, (each) => getWaitingReason(each) === 'CrashLoopBackOff');
    expect(await kubectl(cluster, ['logs', 'crasher', '--previous'])).toBe('panic');
    await expect(kubectl(cluster, ['logs', 'plain', '--previous'])).rejects.toThrow('previous terminated container');

    const annotations = buildAnnotations({ outcome: 'image-pull-error' });
    await runPod('unpulled', { annotations }, (each) => getWaitingReason(each) === 'ImagePullBackOff');
    await expect(kubectl(cluster, ['logs', 'unpulled'])).rejects.toThrow('is waiting to start');
    await pollUntil(() => listWarnings(cluster, 'unpulled')).toEqual([
      expect.stringMatching(/^Failed: Failed to pull image "app:1"/),
    ]);
  });

  test('attach and port-forward say that the pod is simulated', async () => {
    await expect(kubectl(cluster, ['attach', 'plain'])).rejects.toThrow('default/plain is a simulated pod');
    await expect(kubectl(cluster, ['port-forward', 'plain', ':80'])).rejects.toThrow(
      'default/plain is a simulated pod',
    );
  });

  test("a node's usage is that of its pods", async () => {
    await runPod('large', {
      spec: { nodeName: 'node-1' },
      annotations: buildAnnotations({ cpu: '16', memory: '64Gi' }),
    });
    await pollUntil(() => kubectl(cluster, ['top', 'nodes'])).toMatch(/node-1 +160\d\dm +50% +655\d\dMi +25%/);
  });

  test.each([
    ['/containerLogs/default/plain/app', 'admin', 403],
    ['/containerLogs/default/plain/app', false, 403],
    ['/containerLogs/default/plain/app', 'apiserver-kubelet-client', 200],
    ['/apis/metrics.k8s.io/v1beta1/pods', 'admin', 403],
    ['/apis/metrics.k8s.io/v1beta1/pods', 'front-proxy-client', 200],
    ['/metrics', false, 403],
    ['/metrics', 'apiserver-etcd-client', 403],
  ] as const)('%s with the certificate %s gets %i', async (path, as, status) => {
    expect((await getFromComponent(cluster.name, 'simulator', path, { as })).status).toBe(status);
  });
});
