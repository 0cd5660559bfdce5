import { expect, test } from 'vitest';
import { describeSchedulerWork } from './scheduler-metrics.ts';

const EVENTS = 'scheduler_event_handling_duration_seconds';

test.each([
  ['scheduler_pending_pods', { unschedulable: 4 }, undefined],
  ['scheduler_pending_pods', { active: 1, backoff: 2 }, '3 pods are queued'],
  ['scheduler_goroutines', { binding: 2 }, '2 pods are being bound'],
  [EVENTS, { AssignedPodAdd: 12, AssignedPodDelete: 10 }, undefined],
  [EVENTS, { AssignedPodAdd: 12, AssignedPodDelete: 7 }, '3 deleted pods are still in its cache'],
])('%s %j', (family, values, expected) => {
  const selectSamples = (name: string) =>
    Object.entries(name === family ? values : {}).map(([label, value]) => ({ labels: { label }, value }));
  expect(describeSchedulerWork(selectSamples, 2)).toBe(expected);
});
