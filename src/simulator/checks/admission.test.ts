import { expect, test } from 'vitest';
import type { Pod } from '../objects.ts';
import { checkAdmission, checkResize } from './admission.ts';
import { computePodRequests } from './pod-requests.ts';

const node = { name: 'node-0', labels: {}, allocatable: { cpu: '1', memory: '1Gi', pods: '3' }, noExecuteTaints: [] };
const requestCpu = (cpu: string, fields = {}) => ({
  name: 'app',
  image: 'app',
  resources: { requests: { cpu } },
  ...fields,
});
const createPod = (spec: object) =>
  ({ metadata: {}, spec: { containers: [requestCpu('100m')], ...spec }, status: {} }) as Pod;
const createOther = (cpu: number, hostPorts?) => ({ requests: { cpu }, hostPorts });

test('an init container runs beside the sidecars that precede it, and overhead is added', () => {
  const sidecar = requestCpu('200m', { restartPolicy: 'Always' });
  const pod = createPod({ initContainers: [sidecar, requestCpu('0.7'), sidecar], overhead: { cpu: '10m' } });
  expect(computePodRequests(pod, 'spec')).toEqual({ cpu: 910 });
});

test.each([
  [[900], undefined],
  [[900, 1], 'OutOfcpu'],
  [[0, 0, 0], 'OutOfpods'],
])('beside pods that request %j millicores, the result is %s', (requests, reason) => {
  expect(
    checkAdmission(
      createPod({}),
      node,
      requests.map((cpu) => createOther(cpu)),
    )?.reason,
  ).toBe(reason);
});

test('host ports conflict only for the same protocol and an overlapping address', () => {
  const port = { hostPort: 80, protocol: 'TCP', hostIP: '10.0.0.1' };
  const pod = createPod({ containers: [requestCpu('0', { ports: [port] })] });
  const getReason = (other: object) => checkAdmission(pod, node, [createOther(0, [{ ...port, ...other }])])?.reason;
  expect([{ hostIP: undefined }, { hostIP: '10.0.0.2' }, { protocol: 'UDP' }].map(getReason)).toEqual([
    'NodePorts',
    undefined,
    undefined,
  ]);
});

test('a NoExecute taint needs a toleration', () => {
  const tainted = { ...node, noExecuteTaints: [{ key: 'gpu', effect: 'NoExecute' }] };
  expect(checkAdmission(createPod({}), tainted, [])?.reason).toBe('TaintToleration');
  expect(checkAdmission(createPod({ tolerations: [{ operator: 'Exists' }] }), tainted, [])).toBeUndefined();
});

test('a resize that fits only without the other pods is deferred', () => {
  expect(checkResize(createPod({}), node, [createOther(950)])?.reason).toBe('Deferred');
});
