import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createApiClient, listRoutes, podGroup, queue, task, volcanoJob } from '../support/admission.ts';
import { kubectl, runtimeConfig } from '../support/kubeling.ts';
import { namespace, pod } from '../support/objects.ts';

const QUEUE_NAME = 'scheduling.volcano.sh/queue-name';
const QUEUES = '/apis/scheduling.volcano.sh/v1beta1/queues';
const onGpuNodes = {
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'gpu', operator: 'Exists' }] }],
    },
  },
};
const resourceGroups = [
  {
    resourceGroup: 'render',
    object: { key: 'namespace' as const, value: ['studio', 'kube-system'] },
    schedulerName: 'volcano',
    labels: { pool: 'gpu' },
    tolerations: [{ key: 'gpu', operator: 'Exists' as const }],
    affinity: JSON.stringify(onGpuNodes),
  },
  {
    resourceGroup: 'tiered',
    object: { key: 'annotation' as const, value: ['tier: a', 'tier: b'] },
    labels: { pool: 'tier' },
  },
  { resourceGroup: 'named', labels: { pool: 'named' } },
];

let cluster: Cluster;
let count = 0;
const createObjectName = () => `object-${count++}`;
const create = async (object: object) => (await cluster.apply(object))[0];
const setState = (name: string, state: string) =>
  createApiClient(cluster).patch(`${QUEUES}/${name}/status`, 'merge', { status: { state } });

beforeAll(async () => {
  cluster = await createCluster({ ...runtimeConfig, admission: { volcano: true, resourceGroups } });
  const team = namespace('team');
  await cluster.apply([
    { ...team, metadata: { name: 'team', annotations: { [QUEUE_NAME]: 'open' } } },
    namespace('studio'),
    queue('open'),
    queue('closed'),
    podGroup('in-open', { queue: 'open' }),
    podGroup('in-closed', { queue: 'closed' }),
  ]);
  await setState('closed', 'Closed');
});
afterAll(() => cluster?.delete());

test('the seven routes, the three kinds and an open default queue are there', async () => {
  expect(await listRoutes(cluster)).toEqual([
    '/jobs/mutate',
    '/jobs/validate',
    '/podgroups/mutate',
    '/pods/mutate',
    '/pods/validate',
    '/queues/mutate',
    '/queues/validate',
  ]);
  expect(await kubectl(cluster, ['get', 'vcjob,vj,pg,q'])).toMatch(/default +1 +Open/);
});

describe('a Job', () => {
  test('gets its defaults', async () => {
    const hostNetwork = { spec: { ...task().template.spec, hostNetwork: true } };
    const tasks = [task({ name: undefined }), task({ name: '', replicas: 3, minAvailable: 0, template: hostNetwork })];
    const { spec } = await create(volcanoJob(createObjectName(), { tasks, maxRetry: 0 }));
    expect(spec).toMatchObject({ queue: 'default', schedulerName: 'volcano', maxRetry: 3, minAvailable: 2 });
    expect(spec.tasks).toMatchObject([
      { name: 'default0', minAvailable: 2, maxRetry: 3 },
      { name: 'default1', minAvailable: 0, maxRetry: 3, template: { spec: { dnsPolicy: 'ClusterFirstWithHostNet' } } },
    ]);
    expect(spec.tasks[0].template.spec.dnsPolicy).toBeUndefined();
  });

  test('keeps its explicit values', async () => {
    const template = { spec: { ...task().template.spec, hostNetwork: true, dnsPolicy: 'Default' } };
    const tasks = [task({ minAvailable: 2, maxRetry: 7, template })];
    const spec = { queue: 'open', schedulerName: 'other', maxRetry: 9, minAvailable: 1, tasks };
    expect((await create(volcanoJob(createObjectName(), spec))).spec).toEqual(spec);
  });

  const mpiTasks = [task({ name: 'master' }), task({ name: 'worker' })];

  test.each([
    [{ tensorflow: [] }, { svc: [] }],
    [{ pytorch: [] }, { svc: [] }],
    [{ mpi: [] }, { svc: [], ssh: [] }],
    [{ mpi: [], svc: ['--own'] }, { ssh: [] }],
    [{ env: [] }, {}],
  ])('with the plugins %j also gets %j', async (plugins, added) => {
    const { spec } = await create(volcanoJob(createObjectName(), { plugins, tasks: mpiTasks }));
    expect(spec.plugins).toEqual({ ...plugins, ...added });
  });

  const tasks = (...each: object[]) => ({ tasks: each.map((fields) => task(fields)) });
  const policies = (...each: object[]) => ({ policies: each.map((fields) => ({ action: 'AbortJob', ...fields })) });
  const buildDependentTask = (name: string, ...others: string[]) => ({ name, dependsOn: { name: others } });
  const buildPinnedSpec = (resources: object, topologyPolicy = 'restricted') => ({
    tasks: [task({ topologyPolicy }, { resources })],
  });
  const pinnedInit = (cpu: string) => {
    const containers = (name: string, cpu: string) => [{ name, image: 'app:1', resources: { requests: { cpu } } }];
    const template = { spec: { initContainers: containers('init', cpu), containers: containers('app', '1') } };
    return tasks({ topologyPolicy: 'best-effort', template });
  };
  const volumes = (...each: object[]) => ({ volumes: each });
  const data = { mountPath: '/data', volumeClaimName: 'data' };
  const volumeClaim = { accessModes: ['ReadWriteOnce'] };

  // biome-ignore format: one rule a line
  test.each<[string, object, object, string]>([
    ['minAvailable is at most all replicas', { minAvailable: 2 }, { minAvailable: 3 }, 'spec.minAvailable is 3'],
    ['minAvailable is not negative', { minAvailable: 1 }, { minAvailable: -1 }, 'spec.minAvailable is -1'],
    ["a task's minAvailable is at most its replicas", tasks({ minAvailable: 2 }), tasks({ minAvailable: 3 }), 'tasks[0].minAvailable is 3'],
    ["a task's minAvailable is not negative", tasks({ minAvailable: 0 }), tasks({ minAvailable: -1 }), 'tasks[0].minAvailable is -1'],
    ['replicas are not negative', tasks({ replicas: 0 }), tasks({ replicas: -1 }), 'replicas must be at least 0'],
    ['maxRetry is not negative', { maxRetry: 1 }, { maxRetry: -1 }, 'maxRetry must be at least 0'],
    ['the TTL is not negative', { ttlSecondsAfterFinished: 0 }, { ttlSecondsAfterFinished: -1 }, 'ttlSecondsAfterFinished must'],
    ['there is a task', tasks({}), tasks(), 'at least one task'],
    ['the queue exists', { queue: 'open' }, { queue: 'absent' }, 'queue absent does not exist'],
    ['the queue is open', { queue: 'open' }, { queue: 'closed' }, 'queue closed is Closed'],
    ['task names are unique', tasks({ name: 'a' }, { name: 'b' }), tasks({ name: 'a' }, { name: 'a' }), 'more than one task named a'],
    ['task names are labels', tasks({ name: 'a-1' }), tasks({ name: 'A_1' }), 'tasks[0].name must be'],
    ['pod names fit', tasks({ name: 'a'.repeat(45) }), tasks({ name: 'a'.repeat(55) }), 'makes the pod name'],
    ['templates are valid', tasks({}), { tasks: [task(), task({ name: 'b' }, { image: '' })] }, 'tasks[1].template.spec.containers[0].image: Required'],
    ['a task has a template', tasks({}), tasks({ template: undefined }), 'template.spec.containers: Required'],
    ['templates have the right types', buildPinnedSpec({ requests: { cpu: 1 } }), tasks({ template: { spec: { containers: 'app' } } }), 'cannot unmarshal'],
    ['templates have no unknown field', tasks({}), { tasks: [task({}, { comand: ['x'] })] }, 'comand'],
    ['dependsOn has no cycle', tasks(buildDependentTask('a', 'b'), buildDependentTask('b')), tasks(buildDependentTask('a', 'b'), buildDependentTask('b', 'a')), 'cycle, so a, b could'],
    ['dependsOn names tasks', tasks(buildDependentTask('a'), buildDependentTask('b', 'a', 'a')), tasks(buildDependentTask('a', 'c')), 'c, which is not a task'],
    ['a topology policy needs whole CPUs', buildPinnedSpec({ requests: { cpu: '2000m' } }), buildPinnedSpec({ requests: { cpu: '1500m' } }), 'whole CPUs'],
    ['a topology policy other than none needs CPUs', buildPinnedSpec({}, 'none'), buildPinnedSpec({}), 'whole CPUs'],
    ['limits count only where there are no requests', buildPinnedSpec({ limits: { cpu: 1 } }), buildPinnedSpec({ requests: { memory: '1Gi' }, limits: { cpu: 1 } }), 'whole CPUs'],
    ['init containers need whole CPUs too', pinnedInit('1'), pinnedInit('0.5'), 'container init to request whole'],
    ['plugins are known', { plugins: { ssh: [], env: [], svc: [] } }, { plugins: { shh: [] } }, 'Did you mean ssh?'],
    ['mpi has a master', { plugins: { mpi: [] }, tasks: mpiTasks }, { plugins: { mpi: [] }, ...tasks({ name: 'worker' }) }, 'task named master'],
    ['mpi has a worker', { plugins: { mpi: ['--worker', 'master'] }, ...tasks({ name: 'master' }) }, { plugins: { mpi: [] }, ...tasks({ name: 'master' }) }, 'task named worker'],
    ['mpi follows its arguments', { plugins: { mpi: ['--port=22', '--master=m', '-worker=w'] }, ...tasks({ name: 'm' }, { name: 'w' }) }, { plugins: { mpi: ['--master=m'] }, tasks: mpiTasks }, 'task named m,'],
    ['a policy has not both events and a code', policies({ event: 'PodFailed' }), policies({ event: 'PodFailed', exitCode: 1 }), 'either events or an exitCode'],
    ['a policy has events or a code', policies({ exitCode: 1 }), policies({}), 'either events or an exitCode'],
    ['an exit code is not 0', policies({ exitCode: 137 }), policies({ exitCode: 0 }), 'must not be 0'],
    ['an event is in one policy', policies({ event: 'Unknown', events: ['Unknown'] }), policies({ event: 'Unknown' }, { events: ['Unknown'] }), 'event Unknown in more than one'],
    ['a code is in one policy', policies({ exitCode: 1 }, { exitCode: 2 }), policies({ exitCode: 1 }, { exitCode: 1 }), 'exitCode 1 in more than one'],
    ['* stands alone', policies({ event: '*' }, { exitCode: 1 }), policies({ event: '*' }, { event: 'PodFailed' }), 'no other event beside *'],
    ['events are known', policies({ events: ['PodFailed', 'PodEvicted', 'Unknown', 'TaskCompleted', 'TaskFailed', 'JobUpdated'] }), policies({ event: 'OutOfSync' }), 'event OutOfSync'],
    ['actions are known, where there are events', policies({ exitCode: 1, action: 'SyncJob' }), policies({ event: '*', action: 'SyncJob' }), 'action cannot be "SyncJob"'],
    ["a task's policies are checked", tasks(policies({ event: '*', action: 'RestartTask' })), tasks(policies({ exitCode: 0 })), 'tasks[0].policies[0].exitCode'],
    ['a volume has a path', volumes(data), volumes({ volumeClaimName: 'data' }), 'mountPath is missing'],
    ['paths are unique', volumes(data, { ...data, mountPath: '/more' }), volumes(data, data), '/data more than once'],
    ['a volume has a claim', volumes({ mountPath: '/data', volumeClaim }), volumes({ mountPath: '/data' }), 'exactly one of'],
    ['a volume has one claim', volumes(data), volumes({ ...data, volumeClaim }), 'exactly one of'],
    ["a claim's name is valid", volumes({ ...data, volumeClaimName: 'a.b' }), volumes({ ...data, volumeClaimName: 'A' }), 'DNS subdomain'],
  ])('is created only if %s', async (_rule, accepted, refused, reason) => {
    await create(volcanoJob(createObjectName(), accepted));
    await expect(create(volcanoJob(createObjectName(), refused))).rejects.toThrow(reason);
  });

  test('has a name of at most 63 characters, which may be generated', async () => {
    await expect(create(volcanoJob('a'.repeat(64)))).rejects.toThrow('metadata.name must be at most 63');
    expect((await create(volcanoJob(undefined, {}, { generateName: 'made-' }))).metadata.name).toMatch(/^made-\w+$/);
  });

  const set = (path: string, value: unknown) => ({ op: 'add', path: `/spec/${path}`, value });
  const CPU = 'tasks/0/template/spec/containers/0/resources/requests/cpu';

  // biome-ignore format: one rule a line
  test.each<[string, object[], object[], string]>([
    ['minAvailable stays within the replicas', [set('minAvailable', 1)], [set('minAvailable', 3)], 'spec.minAvailable is 3'],
    ["a task's minAvailable stays within its replicas", [set('tasks/0/minAvailable', 1)], [set('tasks/0/minAvailable', 3)], 'minAvailable is 3'],
    ['replicas stay at 0 or more', [set('tasks/0/replicas', 5)], [set('tasks/0/replicas', -1)], 'replicas must be at least 0'],
    ['the tasks stay as many', [set('priorityClassName', 'high')], [set('tasks/-', task({ name: 'more' }))], 'gain or lose a task'],
    ['other fields stay', [set('tasks/0/template/metadata', {})], [set('queue', 'open')], 'spec.queue cannot change'],
    ['plugins stay', [set('plugins', {})], [set('plugins', { ssh: [] })], 'spec.plugins.ssh cannot change'],
    ['templates mean the same', [set(CPU, '1')], [set(CPU, '2')], 'requests.cpu cannot change'],
    ["only a claim's template is given a name", [set('volumes/1/volumeClaimName', 'made')], [set('volumes/0/volumeClaimName', 'other')], 'volumes[0].volumeClaimName cannot'],
  ])('is updated only if %s', async (_rule, accepted, refused, reason) => {
    const spec = { ...buildPinnedSpec({ requests: { cpu: '1000m' } }), ...volumes(data, { mountPath: '/new', volumeClaim }) };
    const { metadata } = await create(volcanoJob(createObjectName(), spec));
    const path = `/apis/batch.volcano.sh/v1alpha1/namespaces/default/jobs/${metadata.name}`;
    const api = createApiClient(cluster);
    await api.patch(path, 'json', accepted);
    await expect(api.patch(path, 'json', refused)).rejects.toThrow(reason);
  });

  test('is left alone in an ignored namespace', async () => {
    const spec = { tasks: [], queue: 'absent' };
    expect((await create(volcanoJob(createObjectName(), spec, { namespace: 'kube-system' }))).spec).toEqual(spec);
  });
});

test.each([
  ['default', undefined, 'default'],
  ['team', undefined, 'open'],
  ['team', 'own', 'own'],
])('a PodGroup in the namespace %s with the queue %s gets %s', async (namespace, given, expected) => {
  expect((await create(podGroup(createObjectName(), { queue: given }, { namespace }))).spec.queue).toBe(expected);
});

describe('a pod', () => {
  const GROUP = 'scheduling.k8s.io/group-name';
  const [LEAST, MOST] = ['volcano.sh/jdb-min-available', 'volcano.sh/jdb-max-unavailable'];
  const createAnnotatedPod = (annotations: object, schedulerName = 'volcano') =>
    create(pod(createObjectName(), { annotations, spec: { schedulerName } }));

  // biome-ignore format: one rule a line
  test.each<[string, object, object, string]>([
    ['its group exists', { [GROUP]: 'in-open' }, { [GROUP]: 'absent' }, 'PodGroup absent does not exist'],
    ["its group's queue is open, whatever else it says", { [GROUP]: 'in-open', [QUEUE_NAME]: 'closed', [LEAST]: '0' }, { [GROUP]: 'in-closed' }, 'queue closed is Closed'],
    ['its queue exists', {}, { [QUEUE_NAME]: 'absent' }, 'queue absent does not exist'],
    ['its queue is open', { [QUEUE_NAME]: 'open' }, { [QUEUE_NAME]: 'closed' }, 'queue closed is Closed'],
    ['it has one budget', { [MOST]: '1' }, { [MOST]: '1', [LEAST]: '1' }, 'only one of'],
    ['a budget is above 0', { [LEAST]: '250' }, { [LEAST]: '0' }, 'not "0"'],
    ['a budget is under 100%', { [MOST]: '99%' }, { [MOST]: '100%' }, 'not "100%"'],
    ['a budget is at least 1%', { [LEAST]: '1%' }, { [LEAST]: '0%' }, 'not "0%"'],
  ])('of Volcano is created only if %s', async (_rule, accepted, refused, reason) => {
    await createAnnotatedPod(accepted);
    await createAnnotatedPod(refused, 'default-scheduler');
    await expect(createAnnotatedPod(refused)).rejects.toThrow(reason);
  });

  test('gets the first resource group that it belongs to', async () => {
    const own = { nodeSelector: { pool: 'cpu', disk: 'ssd' }, tolerations: [{ key: 'own', operator: 'Exists' }] };
    const { spec } = await create(
      pod(createObjectName(), { namespace: 'studio', annotations: { tier: 'a' }, spec: own }),
    );
    expect(spec).toMatchObject({
      schedulerName: 'volcano',
      nodeSelector: { pool: 'gpu', disk: 'ssd' },
      affinity: onGpuNodes,
    });
    expect(spec.tolerations.map(({ key }) => key)).toEqual(expect.arrayContaining(['own', 'gpu']));
  });

  test('keeps an affinity of its own', async () => {
    const affinity = { podAffinity: {} };
    expect((await create(pod(createObjectName(), { namespace: 'studio', spec: { affinity } }))).spec.affinity).toEqual(
      affinity,
    );
  });

  test.each([
    [{ annotations: { tier: 'b' } }, 'tier'],
    [{ annotations: { tier: 'c' } }, undefined],
    [{ annotations: { 'volcano.sh/resource-group': 'named' } }, 'named'],
    [{ annotations: { 'volcano.sh/resource-group': 'tiered' } }, undefined],
    [{ namespace: 'kube-system' }, undefined],
  ])('with %j goes to the pool %s', async (metadata, pool) => {
    expect((await create(pod(createObjectName(), metadata))).spec.nodeSelector?.pool).toBe(pool);
  });
});

describe('a Queue', () => {
  const [PATH, WEIGHTS] = ['volcano.sh/hierarchy', 'volcano.sh/hierarchy-weights'];
  const buildHierarchicalQueue = (path?: string, weights?: string) =>
    queue(createObjectName(), {}, { annotations: { [PATH]: path, [WEIGHTS]: weights } });

  test('gets its defaults, accepts a job immediately, and is opened', async () => {
    expect((await create(queue('new', { weight: 0 }))).spec).toEqual({ weight: 1, reclaimable: true });
    await create(volcanoJob(createObjectName(), { queue: 'new' }));
    await cluster.waitFor('queue/new', ({ status }) => status?.state === 'Open');
    const own = { weight: 4, reclaimable: false };
    expect((await create(queue(createObjectName(), own))).spec).toEqual(own);
  });

  test('has its hierarchy put under root', async () => {
    expect((await create(buildHierarchicalQueue('lab/a', '2/3'))).metadata.annotations).toEqual({
      [PATH]: 'root/lab/a',
      [WEIGHTS]: '1/2/3',
    });
    expect((await create(buildHierarchicalQueue('root/lab/b', '1/2/3'))).metadata.annotations[PATH]).toBe('root/lab/b');
  });

  // biome-ignore format: one rule a line
  test.each<[string, object, object, string]>([
    ['its weight is above 0', queue(createObjectName(), { weight: 1 }), queue(createObjectName(), { weight: -1 }), 'weight must be above 0'],
    ['each level has a weight', buildHierarchicalQueue('root/a', '1/2'), buildHierarchicalQueue('root/b', '1'), 'same number of parts'],
    ['a hierarchy has weights', buildHierarchicalQueue(), buildHierarchicalQueue('root/c'), 'same number of parts'],
    ['the weights are numbers', buildHierarchicalQueue('root/d', '1/0.5'), buildHierarchicalQueue('root/e', '1/x'), 'numbers above 0'],
    ['the weights are above 0', buildHierarchicalQueue('root/f', '1/1e2'), buildHierarchicalQueue('root/g', '1/0'), 'numbers above 0'],
    ['no other lies below it', buildHierarchicalQueue('root/h/i', '1/1/1'), buildHierarchicalQueue('root/h', '1/1'), 'is the beginning of queue'],
  ])('is created only if %s', async (_rule, accepted, refused, reason) => {
    await create(accepted);
    await expect(create(refused)).rejects.toThrow(reason);
  });

  test('is updated only with a weight, and while Open or Closed', async () => {
    const { name } = (await create(buildHierarchicalQueue('root/updated', '1/1'))).metadata;
    const setWeight = (weight: number) => cluster.patch(`queue/${name}`, { spec: { weight } });
    await expect(setWeight(0)).rejects.toThrow('weight must be above 0');
    await setState(name, 'Closed');
    await setWeight(2);
    await setState(name, 'Closing');
    await expect(setWeight(3)).rejects.toThrow('must be Open or Closed, not Closing');
  });

  test('can be deleted in any state, unless it is the default', async () => {
    await create(queue('doomed'));
    await setState('doomed', 'Closing');
    expect(await cluster.remove('queue/doomed')).toBe(true);
    await expect(cluster.remove('queue/default')).rejects.toThrow('the default queue must stay');
  });
});

test('the component counts its reviews', async () => {
  await expect(create(volcanoJob(createObjectName(), { tasks: [] }))).rejects.toThrow('at least one task');
  const metrics = await cluster.metrics('admission');
  expect(
    metrics.sum('kubeling_admission_reviews_total', { route: '/jobs/validate', result: 'denied' }),
  ).toBeGreaterThan(0);
});

test('a reset leaves the rules in effect, and rewrites none of them', async () => {
  const version = async () =>
    (await cluster.get('validatingwebhookconfiguration/kubeling-admission')).metadata.resourceVersion;
  const before = await version();
  await cluster.reset();
  expect(await version()).toBe(before);
  expect(await cluster.list('queues')).toMatchObject([{ metadata: { name: 'default' }, status: { state: 'Open' } }]);

  await cluster.remove('validatingwebhookconfiguration/kubeling-admission');
  await cluster.reset();
  await expect(create(volcanoJob(createObjectName(), { tasks: [] }))).rejects.toThrow('at least one task');
});

test('a stopped component blocks nothing, and is in effect as soon as it has started', async () => {
  await cluster.stopComponent('admission');
  await create(pod(createObjectName()));
  await create(queue('meanwhile', { weight: 1 }));
  await cluster.startComponent('admission');
  await expect(create(volcanoJob(createObjectName(), { tasks: [] }))).rejects.toThrow('at least one task');
  await cluster.waitFor('queue/meanwhile', ({ status }) => status?.state === 'Open');
});

test("turning it off removes the webhooks, and keeps the user's objects", async () => {
  await create(volcanoJob('kept'));
  await cluster.reconfigure(runtimeConfig);
  expect(await listRoutes(cluster)).toEqual([]);
  expect((await cluster.get('vcjob/kept')).spec.queue).toBe('default');
});
