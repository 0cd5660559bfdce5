import { expect, test } from 'vitest';
import { formatRecentEvents, formatUnreadyPods } from './symptoms.ts';

const event = (revision: number, fields = {}) => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { name: `e${revision}`, resourceVersion: String(revision) },
  involvedObject: { kind: 'Pod', namespace: 'shop', name: 'web' },
  type: 'Normal',
  reason: 'Pulled',
  message: `number ${revision}`,
  ...fields,
});

const pod = (name: string, status: object) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'shop' },
  status,
});

test('an early warning survives a flood of ordinary events', () => {
  const flood = Array.from({ length: 100 }, (_, index) => event(102 - index));
  const lines = formatRecentEvents([...flood, event(2, { type: 'Warning', reason: 'Failed', count: 3 })]);
  expect(lines).toHaveLength(21);
  expect(lines.slice(0, 3)).toEqual([
    '(81 more)',
    'Warning Failed Pod shop/web: number 2 (3 times)',
    'Normal Pulled Pod shop/web: number 84',
  ]);
  expect(lines.at(-1)).toMatch(/number 102$/);
});

test('unready pods are listed with their cause, and ready or finished ones are not', () => {
  const unscheduled = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'no room' };
  const waiting = (reason: string) => [{ name: 'app', state: { waiting: { reason } } }];
  expect(
    formatUnreadyPods([
      pod('ready', { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }),
      pod('done', { phase: 'Succeeded' }),
      pod('new', { phase: 'Pending' }),
      pod('big', { phase: 'Pending', conditions: [unscheduled] }),
      pod('crashing', { phase: 'Running', containerStatuses: waiting('CrashLoopBackOff') }),
    ]),
  ).toEqual([
    'shop/new Pending',
    'shop/big Pending: Unschedulable: no room',
    'shop/crashing Running: container app: CrashLoopBackOff',
  ]);
});
