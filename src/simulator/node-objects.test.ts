import { expect, test } from 'vitest';
import { buildNodeStatus, hasCurrentStatus } from './node-objects.ts';

const advertise = { host: '127.0.0.1', port: 10250 };
const previous = { advertise, kubeVersion: '1.35.0' };
const upgraded = { advertise, kubeVersion: '1.36.1', declaredFeatures: ['RestartAllContainersOnContainerExits'] };

function createNode(status = {}) {
  const node = { metadata: { name: 'node-0' }, spec: {}, status };
  return { ...node, status: buildNodeStatus(node, ['198.18.0.2'], false, previous) };
}

test('node info and declared features follow an upgrade', () => {
  const node = createNode();
  expect(hasCurrentStatus(node, false, upgraded)).toBe(false);
  const status = buildNodeStatus(node, [], false, upgraded);
  expect(status).toMatchObject({
    nodeInfo: { kubeletVersion: 'v1.36.1' },
    declaredFeatures: upgraded.declaredFeatures,
  });
  expect(hasCurrentStatus({ ...node, status }, false, upgraded)).toBe(true);
});

test('a kubelet version that a user wrote is kept', () => {
  expect(hasCurrentStatus(createNode({ nodeInfo: { kubeletVersion: 'v1.33.0' } }), false, upgraded)).toBe(true);
});
