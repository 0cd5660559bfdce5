import { expect, test } from 'vitest';
import { EVICT_AFTER_ANNOTATION, UNREACHABLE_TAINT } from '../support/simulation.ts';
import { Clock } from './clock.ts';
import type { PodContext } from './pod-context.ts';
import { planPodSync } from './pod-plan.ts';

const TAINT_TIME = '2030-01-01T00:00:00Z';
const SHORTENED = { [EVICT_AFTER_ANNOTATION]: '10' };

test.each([
  ['within the margin of the eviction controller', 11, SHORTENED, TAINT_TIME, undefined],
  ['after that margin', 12, SHORTENED, TAINT_TIME, 'evict'],
  ['with a toleration of its own', 60, {}, TAINT_TIME, undefined],
  ['before the node is tainted', 60, SHORTENED, undefined, undefined],
])('the deletion of a pod on a failed node %s', (_title, elapsedSeconds, annotations, unreachableSince, expected) => {
  const tolerations = [{ key: UNREACHABLE_TAINT, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 10 }];
  const pod = { metadata: { annotations }, spec: { tolerations }, status: { phase: 'Running' } };
  const context = { pod, clock: new Clock(Date.parse(TAINT_TIME) + elapsedSeconds * 1000) } as PodContext;
  expect(planPodSync(context, { isFailed: true, unreachableSince }).deletion).toBe(expected);
});
