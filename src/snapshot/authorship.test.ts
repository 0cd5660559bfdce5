import { expect, test } from 'vitest';
import { components, createState, createStoredEntry } from '../../test/support/stored.ts';
import { isControlPlaneChange } from './authorship.ts';

const by = (managers: Record<string, number>) => createStoredEntry('1', { managers });
const saved = createState({ 'namespaces/ending': createStoredEntry('n', { terminating: true }) });

test.each([
  [
    'a status that a controller set',
    'deployments/a/x',
    by({ helm: 1 }),
    by({ helm: 1, 'kube-controller-manager': 2 }),
    true,
  ],
  [
    'a later write by the creator',
    'deployments/a/x',
    by({ helm: 1 }),
    by({ helm: 2, 'kube-controller-manager': 2 }),
    false,
  ],
  ["an operator's pod", 'pods/a/x', undefined, by({ operator: 1, 'kubeling-simulator': 1 }), false],
  ['a binding, which records no field manager', 'pods/a/x', by({ helm: 1 }), by({ helm: 1 }), true],
  ['a new object without a field manager', 'configmaps/a/x', undefined, by({}), false],
  ['a policy status', 'validatingadmissionpolicies/x', by({}), by({ 'validatingadmissionpolicy-status': 1 }), true],
  ['a claim reservation', 'resourceclaims/a/x', by({}), by({ ResourceClaimController: 1 }), true],
  ['a deletion', 'configmaps/a/x', by({}), undefined, false],
  ['a deletion of a dependent', 'configmaps/a/x', createStoredEntry('1', { owners: ['2'] }), undefined, true],
  ['a deletion in a terminating namespace', 'configmaps/ending/x', by({}), undefined, true],
])('%s', (_what, key, before, live, expected) => {
  expect(isControlPlaneChange({ key: `/registry/${key}`, saved: before, live }, saved, components)).toBe(expected);
});
