import { expect, test } from 'vitest';
import { describeUnmetCondition } from './condition.ts';

test.each([
  [{ conditions: [{ type: 'Ready', status: 'True' }] }, undefined],
  [{ observedGeneration: 2, conditions: [{ type: 'ready', status: 'true' }] }, undefined],
  [{ observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True', observedGeneration: 2 }] }, undefined],
  [{ observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] }, /describes generation 1/],
  [{ observedGeneration: 2, conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] }, /generation 1/],
  [
    { conditions: [{ type: 'Ready', status: 'False', reason: 'Busy', message: 'wait' }] },
    /^Ready is False: Busy: wait$/,
  ],
  [{ conditions: [{ type: 'Synced', status: 'True' }] }, /no condition Ready; it has Synced/],
  [undefined, /no condition Ready$/],
])('at generation 2, the status %j gives %s', (status, expected) => {
  const object = { apiVersion: 'v1', kind: 'Widget', metadata: { name: 'a', generation: 2 }, status };
  expect(describeUnmetCondition(object, 'Ready', 'True')).toEqual(expected && expect.stringMatching(expected));
});
