import { expect, test } from 'vitest';
import { createState, createStoredEntry } from '../../test/support/stored.ts';
import { diffStates, filterRecreatedObjects, requiresDeletion } from './difference.ts';
import { Pod } from './messages.ts';

const createBoundPod = (node: string, labels = {}) =>
  createStoredEntry('p', { labels, body: Pod.encode({ spec: { nodeName: node } }) });

test.each([
  ['a changed object', 'configmaps/a/x', createStoredEntry('1'), createStoredEntry('1', { labels: { a: 'b' } }), false],
  ['another object of the same name', 'configmaps/a/x', createStoredEntry('1'), createStoredEntry('2'), true],
  [
    'an object that is being deleted',
    'configmaps/a/x',
    createStoredEntry('1'),
    createStoredEntry('1', { terminating: true }),
    true,
  ],
  ['a pod on the same node', 'pods/a/x', createBoundPod('n1'), createBoundPod('n1', { a: 'b' }), false],
  ['a pod that has since been bound', 'pods/a/x', createBoundPod(''), createBoundPod('n1'), true],
  [
    'an endpoint slice',
    'endpointslices/a/x',
    createStoredEntry('1'),
    createStoredEntry('1', { labels: { a: 'b' } }),
    true,
  ],
])('%s', (_what, key, saved, live, isReplaced) => {
  const changes = diffStates(createState({ [key]: saved }), createState({ [key]: live }));
  expect(changes.map(requiresDeletion)).toEqual([isReplaced]);
  expect(filterRecreatedObjects(changes)).toHaveLength(Number(isReplaced));
});

test('equal bytes are no difference, and values that cannot be decoded are still compared', () => {
  const createEncryptedEntry = (text: string) => ({ value: Buffer.from(`k8s:enc:aescbc:v1:${text}`), expires: false });
  const saved = createState({
    'secrets/a/same': createEncryptedEntry('1'),
    'secrets/a/changed': createEncryptedEntry('2'),
    'secrets/a/gone': createEncryptedEntry('3'),
  });
  const live = createState({
    'secrets/a/same': createEncryptedEntry('1'),
    'secrets/a/changed': createEncryptedEntry('4'),
    'secrets/a/new': createEncryptedEntry('5'),
  });
  const deletes = diffStates(saved, live).map((change) => [change.key.split('/').at(-1), requiresDeletion(change)]);
  expect(Object.fromEntries(deletes)).toEqual({ changed: false, gone: false, new: true });
});
