import { createCluster, WaitTimeoutError } from 'kubeling';
import { afterAll, afterEach, expect, test } from 'vitest';
import { kubectl, kubeling } from '../support/kubeling.ts';
import { configMap, crd, deployment, namespace } from '../support/objects.ts';

const cluster = await createCluster({ nodes: 2 });
afterEach(() => cluster.reset());
afterAll(() => cluster.delete());

const SHORT_TIMEOUT = { timeout: '1s' };
const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'a' }, spec: { size: 1 } };

function createWorkload(kind: string, image: string) {
  const { spec, ...rest } = deployment('web', 2, { spec: { containers: [{ name: 'app', image }] } });
  const fields = { StatefulSet: { serviceName: 'web' }, DaemonSet: { replicas: undefined } }[kind];
  return { ...rest, kind, spec: { ...spec, ...fields } };
}

test.for(['Deployment', 'StatefulSet', 'DaemonSet'])('waitForRollout agrees with kubectl on a %s', async (kind) => {
  const ref = `${kind}/web`;
  const checkWithKubectl = () => kubectl(cluster, ['rollout', 'status', ref, '--watch=false']);
  await cluster.simulate({ image: 'app:broken', outcome: 'crash-loop' });
  for (const image of ['app:1', 'app:2']) {
    await cluster.apply(createWorkload(kind, image));
    await cluster.waitForRollout(ref);
    expect(await checkWithKubectl()).toMatch(/successfully rolled out|complete/);
  }
  await cluster.apply(createWorkload(kind, 'app:broken'));
  const error = await cluster.waitForRollout(ref, { timeout: '2s' }).catch((each) => each);
  expect(error).toBeInstanceOf(WaitTimeoutError);
  expect(error.message).toMatch(/Still waiting because \d of 2 .*\nPods that are not ready:\n +default\/web-/);
  expect(await checkWithKubectl()).toMatch(/^Waiting for/);
});

test('waitForRollout fails at the progress deadline, and for a kind without a rollout', async () => {
  const stuck = deployment('web', 1, { spec: { nodeSelector: { disk: 'none' } } });
  await cluster.apply([{ ...stuck, spec: { ...stuck.spec, progressDeadlineSeconds: 1 } }, configMap('a')]);
  await expect(cluster.waitForRollout('deployment/web')).rejects.toThrow(/progress deadline.*Unschedulable/s);
  await expect(cluster.waitForRollout('configmap/a')).rejects.toThrow('not a ConfigMap');
});

test('waitForCondition ignores a condition of an earlier generation', async () => {
  const definition = crd('Widget');
  Object.assign(definition.spec.versions[0], { subresources: { status: {} } });
  await cluster.apply([definition, widget]);
  const setReady = (status: string, observedGeneration: number) =>
    cluster.patch(
      'widget/a',
      { status: { conditions: [{ type: 'Ready', status, observedGeneration }] } },
      { subresource: 'status' },
    );
  await setReady('True', 1);
  await cluster.waitForCondition('widget/a', 'Ready');
  await cluster.patch('widget/a', { spec: { size: 2 } });
  await expect(cluster.waitForCondition('widget/a', 'Ready', SHORT_TIMEOUT)).rejects.toThrow(
    'Ready describes generation 1',
  );
  await setReady('False', 2);
  expect((await cluster.waitForCondition('widget/a', 'Ready', { status: 'False' })).spec.size).toBe(2);
});

test('waitForIdle returns when the controllers have finished', async () => {
  await cluster.apply(deployment('web', 40));
  await cluster.waitForIdle();
  expect((await cluster.get('deployment/web')).status.readyReplicas).toBe(40);
});

test('waitForDeletion accepts each kind of past deletion, and nothing else', async () => {
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports: [{ port: 80 }] } };
  await cluster.apply([crd('Widget'), widget, service, namespace('team'), configMap('a', {}, { namespace: 'team' })]);
  await kubectl(cluster, ['delete', 'service/web', 'node/node-1', 'crd/widgets.example.com']);
  await kubectl(cluster, ['delete', 'configmap/a', '--namespace=team']);
  for (const ref of ['svc/web', 'node/node-1', 'crd/widgets.example.com', 'widget/a'])
    await cluster.waitForDeletion(ref);
  await cluster.waitForDeletion('configmap/a', { namespace: 'team' });
  for (const ref of ['configmap/a', 'pod/web', 'node/node-9'])
    await expect(cluster.waitForDeletion(ref)).rejects.toThrow(`${ref} has not existed`);
  await cluster.reset();
  await expect(cluster.waitForDeletion('svc/web')).rejects.toThrow('has not existed');
  await expect(cluster.waitForDeletion('deploymnt/web')).rejects.toThrow('no kind called "deploymnt"');
});

test('waitForDeletion accepts a deletion whose history etcd has compacted', async () => {
  await cluster.apply(configMap('a'));
  await kubectl(cluster, ['delete', 'configmap/a']);
  const [{ metadata }] = await cluster.apply(configMap('b'));
  await kubeling(['etcdctl', '--name', cluster.name, '--', 'compact', metadata.resourceVersion]);
  await expect(cluster.waitForDeletion('configmap/a')).resolves.toBeUndefined();
});

test('waitForOutput counts matches, and can ignore earlier output', async () => {
  const operator = await cluster.spawn(['sh', '-c', 'echo tick; echo tick; echo up; sleep 100'], { ready: 'up' });
  await expect(operator.waitForOutput('tick', { from: 'now', timeout: 100 })).rejects.toThrow('100 ms passed');
  await Promise.all([
    operator.waitForOutput(/^tick$/m),
    operator.waitForOutput(/^tick$/m),
    operator.waitForOutput('up'),
  ]);
  await expect(operator.waitForOutput(/^tick$/m, { timeout: 100 })).rejects.toThrow('consumed');
  await operator.waitForOutput(/^tick$/m, { from: 'start' });
});
