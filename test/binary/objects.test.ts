import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { createScratchDirectory, kubectl } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace, pod } from '../support/objects.ts';

const buildCustomObject = (kind: string, name: string, metadata = {}) => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, ...metadata },
});
const getNames = (objects: { metadata: { name: string } }[]) => objects.map(({ metadata }) => metadata.name);
const getRejectionMessage = (promise: Promise<unknown>) =>
  promise.then(
    () => 'no error',
    (error) => error.message,
  );
const withNames = (definition: ReturnType<typeof crd>, names: object, spec = {}) => ({
  ...definition,
  spec: { ...definition.spec, ...spec, names: { ...definition.spec.names, ...names } },
});

/** Each object precedes its dependencies. */
const REVERSE_ORDER_OBJECTS = [
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'nobody-answers' },
    webhooks: [
      {
        name: 'nobody.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace: 'shop', name: 'absent' } },
        rules: [{ apiGroups: ['example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['carts'] }],
      },
    ],
  },
  {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.absent.example.com' },
    spec: {
      group: 'absent.example.com',
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 1,
      service: { namespace: 'shop', name: 'absent' },
    },
  },
  buildCustomObject('Cart', 'first', { namespace: 'shop' }),
  pod('till', { namespace: 'shop', spec: { priorityClassName: 'urgent', automountServiceAccountToken: false } }),
  pod('clerk', { namespace: 'shop', spec: { serviceAccountName: 'clerk', automountServiceAccountToken: false } }),
  { apiVersion: 'v1', kind: 'Service', metadata: { name: 'till', namespace: 'shop' }, spec: { ports: [{ port: 80 }] } },
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'clerk', namespace: 'shop' } },
  { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'urgent' }, value: 10 },
  withNames(crd('Cart'), { shortNames: ['ct'] }),
  namespace('shop'),
];

describe.each(['1.34', '1.18'])('with only the apiserver of %s', (kubeVersion) => {
  let cluster: Cluster;
  beforeAll(async () => {
    const off = { enabled: false };
    cluster = await createCluster({
      kubeVersion,
      components: { 'kube-controller-manager': off, 'kube-scheduler': off, simulator: off },
    });
  });
  afterAll(() => cluster.delete());

  test('manifests are applied in dependency order, twice, and kubectl finds a new kind at once', async () => {
    const directory = createScratchDirectory({
      'all.yaml': REVERSE_ORDER_OBJECTS.map((object) => stringify(object)).join('---\n'),
    });
    const stored = await cluster.apply(directory);
    expect(await kubectl(cluster, ['get', 'ct', '-n', 'shop', '-o', 'name'])).toBe('cart.example.com/first');
    expect(getNames(stored)).toEqual(getNames(REVERSE_ORDER_OBJECTS));
    const getUids = (objects: typeof stored) => objects.map(({ metadata }) => metadata.uid);
    expect(getUids(await cluster.apply(directory))).toEqual(getUids(stored));
  });

  test('a new CRD is backdated, so that the apiserver does not delay the first creates of its objects', async () => {
    await cluster.apply(crd('Fresh'));
    const { metadata, status } = await cluster.get('crd/freshs.example.com');
    const established = status.conditions.find(({ type }) => type === 'Established');
    expect(established.status).toBe('True');
    expect(Date.parse(established.lastTransitionTime)).toBeLessThan(Date.parse(metadata.creationTimestamp));
  });

  test('kinds resolve as in kubectl', async () => {
    for (const kind of ['carts', 'cart', 'Cart', 'ct', 'carts.example.com', 'carts.v1.example.com', 'ct.example']) {
      expect(await cluster.list(kind, { allNamespaces: true })).toMatchObject([buildCustomObject('Cart', 'first')]);
    }
    expect(await cluster.get('po/till', { namespace: 'shop' })).toMatchObject({ spec: { priority: 10 } });
    expect(await cluster.list('ing')).toEqual([]);
    await expect(cluster.list('deploymnets')).rejects.toThrow('Did you mean deployments?');
    await expect(cluster.list('carts.apps')).rejects.toThrow('no kind called "carts.apps"');
    await expect(cluster.get('till')).rejects.toThrow('KIND/NAME');
  });

  test('every rejection is reported with its file and line, unknown fields among them', async () => {
    const misspelt = { ...pod('b'), sepc: {} };
    const text = [configMap('a'), misspelt, { ...pod('c'), kind: 'pod' }].map((each) => stringify(each)).join('---\n');
    const message = await getRejectionMessage(cluster.apply(createScratchDirectory({ 'bad.yaml': text })));
    expect(message).toMatch(/^Cannot apply 2 objects:\n {2}Pod b \(.*bad\.yaml:7\): .*sepc/);
    expect(message).toMatch(/pod c \(.*bad\.yaml:17\): .*Did you mean Pod\?/);
    await expect(cluster.apply(configMap('Not_a_name'))).rejects.toMatchObject({ status: 422, reason: 'Invalid' });
  });

  test('a kind under another API version is suggested', async () => {
    const old = { ...deployment('old'), apiVersion: 'extensions/v1beta1' };
    await expect(cluster.apply(old)).rejects.toThrow(
      'no kind Deployment in extensions/v1beta1. It has one in apps/v1.',
    );
  });

  test('a number is accepted as a quantity, and rejected as a string with its field', async () => {
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'few' },
      spec: { hard: { secrets: 5 } },
    };
    for (const _ of [1, 2]) expect((await cluster.apply(quota))[0].spec.hard).toEqual({ secrets: '5' });
    await expect(cluster.apply(configMap('port', { port: 80 }))).rejects.toThrow('.data.port: expected string, got 80');
  });

  // Old apiservers record no field managers for an object with a repeated key.
  test.skipIf(kubeVersion === '1.18')(
    'omitted fields are removed from an object with a repeated env name',
    async () => {
      const applyWithEnv = async (names: string[], spec = {}) => {
        const containers = [{ name: 'app', image: 'app:1', env: names.map((name) => ({ name, value: '1' })) }];
        const [stored] = await cluster.apply(deployment('repeated', 1, { spec: { containers, ...spec } }));
        return stored.spec.template.spec;
      };
      await applyWithEnv(['A', 'A'], { hostname: 'a', nodeSelector: { a: '1' } });
      await cluster.patch('deployment/repeated', { spec: { template: { spec: { subdomain: 'patched' } } } });
      const merged = await applyWithEnv(['A', 'A', 'B'], { hostname: 'a' });
      expect([merged.hostname, merged.nodeSelector]).toEqual(['a', undefined]);
      const applied = await applyWithEnv(['A']);
      expect([applied.hostname, applied.subdomain]).toEqual([undefined, 'patched']);
      expect(applied.containers[0].env).toEqual([{ name: 'A', value: '1' }]);
    },
  );

  test('strings reach the apiserver unchanged', async () => {
    const data = { text: 'é 😀 \t \u007f \u0085 \u2028 \uFEFF \u001b \\/ "\n', yes: 'yes', octal: '0644' };
    expect((await cluster.apply(configMap('text', data)))[0].data).toEqual(data);
  });

  test('a CRD whose names are taken is rejected with the reason', async () => {
    await expect(cluster.apply(withNames(crd('Crate'), { shortNames: ['ct'] }))).rejects.toThrow(
      '"ct" is already in use',
    );
  });

  test('a changed schema applies to the objects that come with it', async () => {
    for (const field of ['one', 'two', 'three']) {
      const definition = crd('Form');
      Object.assign(definition.spec.versions[0].schema, {
        openAPIV3Schema: { type: 'object', properties: { [field]: { type: 'string' } } },
      });
      const [stored] = await cluster.apply([{ ...buildCustomObject('Form', field), [field]: 'kept' }, definition]);
      expect(stored[field]).toBe('kept');
    }
  });

  test('once apply returns, the earlier schema accepts no object', async () => {
    for (let minimum = 0; minimum < 30; minimum++) {
      const definition = crd('Gauge');
      Object.assign(definition.spec.versions[0].schema, {
        openAPIV3Schema: { type: 'object', properties: { level: { type: 'integer', minimum } } },
      });
      await cluster.apply(definition);
      const tooLow = { ...buildCustomObject('Gauge', 'low'), level: minimum - 1 };
      await expect(cluster.apply(tooLow)).rejects.toMatchObject({ status: 422 });
    }
  });
});

describe('in a whole cluster', () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await createCluster();
  });
  afterAll(() => cluster.delete());
  const managerPid = async () =>
    (await cluster.components()).find(({ name }) => name === 'kube-controller-manager').pid;

  test('the garbage collector knows a new kind at once, and is not restarted for a known one', async () => {
    const [, { apiVersion, kind, metadata }] = await cluster.apply([
      crd('Owner'),
      buildCustomObject('Owner', 'parent'),
    ]);
    const ownerReferences = [{ apiVersion, kind, name: 'parent', uid: metadata.uid }];
    const pid = await managerPid();
    await cluster.apply([crd('Owner'), configMap('child', {}, { ownerReferences })]);
    expect(await managerPid()).toBe(pid);
    await cluster.remove('owner/parent');
    // Without a restart, the garbage collector would next run discovery 30 s after it started.
    await cluster.waitForDeletion('cm/child', { timeout: '15s' });
  });

  test('the controllers run again after a CRD is rejected', async () => {
    await expect(cluster.apply(withNames(crd('Broken'), {}, { scope: 'Wrong' }))).rejects.toThrow('spec.scope');
    expect(await managerPid()).toBeGreaterThan(0);
  });

  test('apply removes what it set before, accepts an exported object, and lets the last of two win', async () => {
    await cluster.apply(configMap('settings', { old: '1' }));
    const exported = await cluster.get('cm/settings');
    await cluster.patch(exported, { data: { theirs: '2' } });
    const stored = await cluster.apply([configMap('settings', { lost: '3' }), { ...exported, data: { new: '4' } }]);
    expect(stored.map(({ data }) => data)).toEqual(Array(2).fill({ theirs: '2', new: '4' }));
  });

  test('generateName creates a new object each time, in the specified namespace', async () => {
    const generated = { ...pod('x'), metadata: { generateName: 'run-', labels: { made: 'here' } } };
    await cluster.apply([generated, { ...generated }, pod('other'), namespace('runs')], { namespace: 'runs' });
    const made = await cluster.list('pods', { namespace: 'runs', labelSelector: { made: 'here' } });
    expect(made).toMatchObject(Array(2).fill({ kind: 'Pod', metadata: { name: expect.stringMatching(/^run-/) } }));
    expect(getNames(await cluster.list('pods', { allNamespaces: true, fieldSelector: 'metadata.name=other' }))).toEqual(
      ['other'],
    );
    expect(await cluster.list('pods')).toEqual([]);
  });

  test('patch accepts merges, operations and subresources, and remove returns whether the object existed', async () => {
    const [web] = await cluster.apply(deployment('patched'));
    await cluster.patch(web, { spec: { replicas: 2 } }, { subresource: 'scale' });
    const patched = await cluster.patch('deploy/patched', [{ op: 'add', path: '/spec/paused', value: true }]);
    expect(patched.spec).toMatchObject({ replicas: 2, paused: true });
    await expect(cluster.patch(web, { spec: { replcas: 1 } })).rejects.toThrow('replcas');
    expect([await cluster.remove(web), await cluster.remove(web)]).toEqual([true, false]);
    await expect(cluster.get(web)).rejects.toMatchObject({ status: 404 });
  });

  test('waitFor waits for a kind and an object that do not exist yet', async () => {
    const waiting = cluster.waitFor('latecomer/one', async (object) => object.state === 'done');
    await cluster.apply([crd('Latecomer'), { ...buildCustomObject('Latecomer', 'one'), state: 'new' }]);
    await cluster.patch('latecomer/one', { state: 'done' });
    expect(await waiting).toMatchObject({ kind: 'Latecomer', state: 'done' });
  });

  test('a wait that times out shows the last state and the events, but no secret', async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' }, data: { key: 'c2VjcmV0' } };
    await cluster.apply([pod('stuck', { spec: { nodeSelector: { no: 'such' } } }), secret]);
    await expect
      .poll(() => cluster.list('events', { fieldSelector: 'involvedObject.name=stuck' }), { timeout: 30_000 })
      .not.toEqual([]);
    const refs = ['pod/stuck', 'secret/key', 'pod/absent', 'pdo/stuck'];
    const messages = await Promise.all(
      refs.map((ref) => getRejectionMessage(cluster.waitFor(ref, () => false, { timeout: '2s' }))),
    );
    expect(messages[0]).toMatch(
      /^Timed out after 2 s waiting for pod\/stuck.*phase: Pending.*Warning FailedScheduling/s,
    );
    expect(messages[1]).toContain('key: (hidden)');
    expect(messages[2]).toContain('It does not exist in the namespace default');
    expect(messages[3]).toContain('no kind called "pdo"');
  });

  test("a wait ends with its predicate's error or its signal's reason", async () => {
    await expect(cluster.waitFor('ns/default', (object) => object.no.such)).rejects.toThrow(TypeError);
    const controller = new AbortController();
    const abort = () => controller.abort(new Error('Enough.'));
    await expect(cluster.waitFor('ns/default', abort, { signal: controller.signal })).rejects.toThrow('Enough.');
    await expect(cluster.waitFor('ns/default', undefined, { timeout: 'soon' })).rejects.toThrow('duration');
  });

  test('a kind is found as it is now, after a reset has removed it', async () => {
    expect(await cluster.list('owners')).toEqual([]);
    await cluster.reset();
    await expect(cluster.list('owners')).rejects.toThrow('no kind called "owners"');
    await cluster.apply([withNames(crd('Owner'), {}, { scope: 'Cluster' }), buildCustomObject('Owner', 'global')]);
    expect((await cluster.get('owner/global')).metadata.namespace).toBeUndefined();
  });

  test('a call to a stopped apiserver reports that, and a wait survives its restart', async () => {
    const waiting = cluster.waitFor('cm/after-restart', undefined, { timeout: '2m' });
    await cluster.stopComponent('kube-apiserver');
    await expect(cluster.get('ns/default')).rejects.toThrow('cluster.start()');
    await cluster.start();
    await cluster.apply(configMap('after-restart'));
    expect((await waiting).kind).toBe('ConfigMap');
  });
});
