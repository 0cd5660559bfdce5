import { expect, test } from 'vitest';
import { derivePendingReason, type WorkloadObservation } from './pending-reason.ts';

const applied = { managedFields: [{ operation: 'Apply', time: '2030-01-01T00:00:10Z' }] };
const workload = { metadata: applied, status: {} };
const unscheduled = { spec: {}, status: {} };
const waiting = (reason: string) => ({
  spec: { nodeName: 'a', containers: [{ image: 'app:1' }] },
  status: { containerStatuses: [{ name: 'main', state: { waiting: { reason, message: 'Back-off' } } }] },
});
const event = (reason: string, message = '', lastTimestamp = '2030-01-01T00:00:10Z') => ({
  reason,
  message,
  lastTimestamp,
});
const pendingClaim = { pod: unscheduled, claim: { status: { phase: 'Pending' } } };
const found = (evidence: object) => derivePendingReason({ workload, ...evidence } as unknown as WorkloadObservation);

test.each<[string, object, string, number]>([
  [
    'a missing image',
    { pod: waiting('ImagePullBackOff'), podEvents: [event('Failed', 'Failed to pull: not found')] },
    'not found',
    0,
  ],
  ['a busy registry', { pod: waiting('ErrImagePull'), podEvents: [event('Failed', 'Failed to pull: 503')] }, '503', 30],
  ['a quota', { workloadEvents: [event('FailedCreate', 'exceeded quota')] }, 'exceeded quota', 5],
  ['a new namespace', { workloadEvents: [event('FailedCreate', 'status unknown for quota')] }, 'unknown', 30],
  [
    "a Deployment's refused pod",
    { workload: { ...workload, status: { conditions: [{ type: 'ReplicaFailure', message: 'forbidden' }] } } },
    'forbidden',
    5,
  ],
  ['no room', { pod: unscheduled, podEvents: [event('FailedScheduling', 'Insufficient cpu')] }, 'cpu', 15],
  [
    'no such class',
    { ...pendingClaim, claimEvents: [event('ProvisioningFailed', 'storageclass "x" not found')] },
    '"x"',
    5,
  ],
  ['a slow provisioner', { ...pendingClaim, claimEvents: [event('ExternalProvisioning', 'Waiting')] }, 'Waiting', 90],
  [
    'a volume that does not mount',
    { pod: waiting('ContainerCreating'), podEvents: [event('FailedMount', 'timed out')] },
    'timed out',
    90,
  ],
])("%s is told in the host's words, once it has lasted long enough", (_, evidence, words, seconds) => {
  expect(found(evidence)).toMatchObject({ detail: expect.stringContaining(words), graceMs: seconds * 1000 });
});

test.each<[string, object]>([
  ['a refusal from before this start', { workloadEvents: [event('FailedCreate', 'quota', '2030-01-01T00:00:09Z')] }],
  ['a node on its way', { pod: unscheduled, podEvents: [event('FailedScheduling'), event('TriggeredScaleUp')] }],
  [
    'a claim that waits for its pod',
    { ...pendingClaim, claimEvents: [event('WaitForPodScheduled'), event('WaitForFirstConsumer')] },
  ],
  [
    'a long pull after a late mount',
    { pod: waiting('ContainerCreating'), podEvents: [event('FailedMount'), event('Pulling')] },
  ],
  ['a host without DNS', { pod: waiting('ContainerCreating'), podEvents: [event('MissingClusterDNS')] }],
])('%s is no obstacle', (_, evidence) => {
  expect(found(evidence)).toBeUndefined();
});
