import { expect, test } from 'vitest';
import { createState, createStoredEntry } from '../../test/support/stored.ts';
import { diffStates } from '../snapshot/difference.ts';
import { Event, Node, NodeStatus, Pod } from '../snapshot/messages.ts';
import { findRestartsForChanges, findRestartsForHistory } from './component-memory.ts';

const [MANAGER, SCHEDULER] = ['kube-controller-manager', 'kube-scheduler'];
const saved = createStoredEntry('saved');
const edited = createStoredEntry('saved', { labels: { a: 'b' } });
const added = createStoredEntry('added');
const createEvent = (manager: string, uid: string, fields = {}) =>
  createStoredEntry('event', {
    managers: { [manager]: 1 },
    body: Event.encode({ involvedObject: { uid }, ...fields }),
  });
const createPod = (labels = {}) =>
  createStoredEntry('saved', { labels, body: Pod.encode({ spec: { nodeName: 'n' } }) });
const createNode = (images: Buffer[]) =>
  createStoredEntry('saved', { body: Node.encode({ status: NodeStatus.encode({ images }) }) });
const listRestarts = (savedEntries, liveEntries) => [
  ...findRestartsForChanges(
    diffStates(createState(savedEntries), createState(liveEntries)),
    (uid) => uid === 'saved',
  ).keys(),
];

test.each([
  ['an added Job', 'jobs', undefined, added, []],
  ['an edited ConfigMap', 'configmaps', saved, edited, []],
  ['an edited Job', 'jobs', saved, edited, [MANAGER]],
  ['an added autoscaler', 'horizontalpodautoscalers', undefined, added, [MANAGER]],
  ['an edited node', 'minions', saved, edited, [MANAGER, SCHEDULER]],
  ['a node with a new image', 'minions', createNode([]), createNode([Buffer.from('image')]), []],
  ['an edited running pod', 'pods', createPod(), createPod({ a: 'b' }), []],
  ['a deleted pod', 'pods', createPod(), undefined, [MANAGER, SCHEDULER]],
  ['an edited pending pod', 'pods', saved, edited, [MANAGER, SCHEDULER]],
  ['an Event about an added object', 'events', undefined, createEvent(MANAGER, 'added'), []],
  ['an Event about a saved object', 'events', undefined, createEvent(MANAGER, 'saved'), [MANAGER]],
  ['an Event without a UID', 'events', undefined, createEvent(MANAGER, ''), [MANAGER]],
  ["an operator's Event", 'events', undefined, createEvent('operator', 'saved'), []],
  ['RegisteredNode', 'events', undefined, createEvent(MANAGER, 'saved', { reason: 'RegisteredNode' }), []],
  ['an Event series', 'events', undefined, createEvent(SCHEDULER, 'added', { series: Buffer.alloc(0) }), [SCHEDULER]],
])('%s', (_description, prefix, savedEntry, liveEntry, expected) => {
  const toEntries = (entry) => (entry ? { [`${prefix}/a/x`]: entry } : {});
  expect(listRestarts(toEntries(savedEntry), toEntries(liveEntry))).toEqual(expected);
});

test('more added workloads than the retry burst restart the controller-manager', () => {
  const createJobs = (length: number) =>
    Object.fromEntries(Array.from({ length }, (_, index) => [`jobs/a/${index}`, added]));
  expect([listRestarts({}, createJobs(100)), listRestarts({}, createJobs(101))]).toEqual([[], [MANAGER]]);
});

test.each([
  [['/registry/jobs/a/x', '/registry/leases/a/x'], true, []],
  [['/registry/horizontalpodautoscalers/a/x'], true, [MANAGER]],
  [['/registry/minions/saved'], true, []],
  [['/registry/minions/added'], true, [MANAGER, SCHEDULER]],
  [[], false, [MANAGER, SCHEDULER]],
])('a history of %j with isComplete=%s', (keys, isComplete, expected) => {
  expect([...findRestartsForHistory({ keys, isComplete }, createState({ 'minions/saved': saved })).keys()]).toEqual(
    expected,
  );
});
