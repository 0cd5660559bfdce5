import { expect, test } from 'vitest';
import { planEvictions, resolveBudget } from './budgets.ts';

const buildPod = (name: string) => ({
  metadata: { name, namespace: 'a', labels: { app: 'web' } },
  status: { phase: 'Running' },
});
const buildBudget = (spec: object) => ({
  apiVersion: 'policy/v1',
  metadata: { name: 'web', namespace: 'a' },
  spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
});

// Of four pods, the first is not Ready.
test.for([
  [[{ minAvailable: 2 }], '01'],
  [[{ minAvailable: '51%' }], '0'],
  [[{ maxUnavailable: '26%' }], '01'],
  [[{ maxUnavailable: 0 }], ''],
  [[{ maxUnavailable: 0, unhealthyPodEvictionPolicy: 'AlwaysAllow' }], '0'],
  [[{ minAvailable: 1 }, { minAvailable: 1, selector: {} }], ''],
  [[{ minAvailable: 4, selector: { matchExpressions: [{ key: 'app', operator: 'DoesNotExist' }] } }], '0123'],
])('%j allows the eviction of pods %j', ([specs, expected]) => {
  const pods = [...'0123'].map(buildPod);
  const budgets = specs.map((spec) => resolveBudget(buildBudget(spec), pods));
  const { evicted, blocking } = planEvictions(pods, budgets, new Set(pods.slice(1)));
  expect(evicted.map(({ metadata }) => metadata.name).join('')).toBe(expected);
  expect(blocking.length > 0).toBe(evicted.length < pods.length);
});
