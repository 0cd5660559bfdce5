import { expect, test } from 'vitest';
import { createState, createStoredEntry } from '../../test/support/stored.ts';
import { EndpointSlice, Endpoints, Pod } from './messages.ts';
import { hasDelayedControllerWork, hasUnprocessedPod } from './pending-work.ts';

test.each([
  ['is new', { schedulerName: 'default-scheduler' }, { phase: 'Pending' }, true],
  ['is bound', { nodeName: 'node-0' }, { phase: 'Pending', conditions: [{ status: 'True' }] }, true],
  [
    'is unschedulable',
    { schedulerName: 'default-scheduler' },
    { phase: 'Pending', conditions: [{ status: 'False' }] },
    false,
  ],
  ['waits for another scheduler', { schedulerName: 'absent' }, { phase: 'Pending' }, false],
  ['runs', { nodeName: 'node-0' }, { phase: 'Running' }, false],
])('a pod that %s', (_what, spec, status, expected) => {
  const pod = createStoredEntry('p', { body: Pod.encode({ spec, status }) });
  expect(hasUnprocessedPod(createState({ 'pods/a/p': pod }))).toBe(expected);
});

test("a slice lags until it has all of its Service's ready addresses", () => {
  const labels = {
    'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
    'kubernetes.io/service-name': 'web',
  };
  const isLagging = (...ready: number[]) => {
    const sliceEndpoints = ready.map((flag, index) => ({
      addresses: [`10.0.0.${index}`],
      conditions: { ready: !!flag },
    }));
    const subsets = [{ addresses: [{ ip: '10.0.0.0' }, { ip: '10.0.0.1' }] }];
    const endpoints = createStoredEntry('e', { body: Endpoints.encode({ subsets }) });
    const slice = createStoredEntry('s', { labels, body: EndpointSlice.encode({ endpoints: sliceEndpoints }) });
    return hasDelayedControllerWork(
      createState({ 'services/endpoints/a/web': endpoints, 'endpointslices/a/web-x': slice }),
    );
  };
  expect([isLagging(1), isLagging(1, 0), isLagging(1, 1), isLagging(1, 1, 0)]).toEqual([true, true, false, false]);
});
