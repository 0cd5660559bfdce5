import { expect, test } from 'vitest';
import { decideNextAction } from './convergence.ts';

const objects = { hasObjectChanges: true };
const events = { hasEventChanges: true };
const restarted = { areControllersRestarted: true };
const apiserver = { ...objects, ...restarted, hasApiserverChanges: true };

test.each([
  ['no difference', {}, 0, 'finish'],
  ['no difference, but a stale component', { hasStaleComponents: true }, 0, 'restart'],
  ['a first external write', { externalWriteMs: 0, hasStaleComponents: true }, 0, 'revert-external-writes'],
  ['an external write after the timeout', { externalWriteMs: 3001 }, 0, 'fail'],
  ['an external write after a restart', { externalWriteMs: 10, ...restarted }, 50, 'revert-external-writes'],
  ['a control-plane write', objects, 2, 'revert-objects'],
  ['a control-plane write that recurs', objects, 3, 'restart'],
  ['a write by restarted controllers', { ...objects, ...events, ...restarted }, 0, 'finish'],
  ['an apiserver write after a restart', apiserver, 2, 'revert-apiserver-objects'],
  ['an apiserver write that recurs after a restart', apiserver, 3, 'finish'],
  ['an Event', events, 19, 'revert-events'],
  ['Events that recur', events, 20, 'restart'],
  ['Events that recur after a restart', { ...events, ...restarted }, 20, 'finish'],
])('%s', (_description, state, passCount, expected) => {
  const passCounts = { 'revert-objects': passCount, 'revert-apiserver-objects': passCount, 'revert-events': passCount };
  expect(decideNextAction({ ...state, passCounts })).toBe(expected);
});
