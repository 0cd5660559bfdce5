import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { components, createState, createStoredEntry, listKeys } from '../../test/support/stored.ts';
import { RangeAllocation } from './messages.ts';
import { rebaseState } from './rebase.ts';
import { decodeObject } from './stored-object.ts';

const CONTROLLER = { 'kube-controller-manager': 1 };
const rebaseEntries = (baseline, before, after, declared: string[] = []) =>
  rebaseState({
    baseline: createState(baseline),
    before: createState(before),
    after: createState(after),
    declared: new Set(declared),
    declaresNodes: false,
    components,
  }).entries;

test('includes the objects of the change and their dependents, and no object of the user', () => {
  const baseline = {
    'minions/retired': createStoredEntry('n'),
    'configmaps/default/edited': createStoredEntry('e'),
    'configmaps/default/deleted': createStoredEntry('g'),
    'deployments/default/web': createStoredEntry('d', { managers: { kubeling: 1 } }),
    'replicasets/default/web-1': createStoredEntry('r1', { owners: ['d'], managers: CONTROLLER }),
    'pods/default/web-1-a': createStoredEntry('p1', { owners: ['r1'], managers: CONTROLLER }),
  };
  const { 'configmaps/default/deleted': _deleted, 'pods/default/web-1-a': _replaced, ...kept } = baseline;
  const before = {
    ...kept,
    'configmaps/default/edited': createStoredEntry('e', { managers: { kubectl: 2 } }),
    'replicasets/default/mine': createStoredEntry('m', { managers: { kubectl: 2 } }),
  };
  const { 'minions/retired': _retired, ...rest } = before;
  const after = {
    ...rest,
    'deployments/default/web': createStoredEntry('d', { managers: { kubeling: 3 } }),
    'replicasets/default/web-2': createStoredEntry('r2', { owners: ['d'], managers: CONTROLLER }),
    'pods/default/web-2-a': createStoredEntry('p2', { owners: ['r2'], managers: CONTROLLER }),
    'replicasets/default/mine': createStoredEntry('m', { managers: { kubectl: 2, ...CONTROLLER } }),
    'pods/default/mine-a': createStoredEntry('p3', { owners: ['m'], managers: CONTROLLER }),
    'configmaps/default/meanwhile': createStoredEntry('o', { managers: { operator: 3 } }),
  };
  const next = rebaseEntries(baseline, before, after, ['d']);
  expect(listKeys(next)).toEqual([
    ...['configmaps/default/deleted', 'configmaps/default/edited', 'deployments/default/web'],
    ...['pods/default/web-2-a', 'replicasets/default/web-1', 'replicasets/default/web-2'],
  ]);
  expect(next.get('/registry/configmaps/default/edited')).toBe(baseline['configmaps/default/edited']);
  expect(next.get('/registry/deployments/default/web')).toBe(after['deployments/default/web']);
});

test('defers a manifest that the user had already applied, and includes its namespace', () => {
  const live = {
    'namespaces/mine': createStoredEntry('n', { managers: { kubeling: 1 } }),
    'configmaps/mine/declared': createStoredEntry('c', { managers: { kubeling: 1 } }),
    'configmaps/mine/other': createStoredEntry('o', { managers: { kubeling: 1 } }),
  };
  expect(listKeys(rebaseEntries({}, live, live, ['c']))).toEqual(['namespaces/mine']);
});

test("keeps the old value of a declared object that has a user's edit", () => {
  const createEntries = (managers) => ({ 'configmaps/default/a': createStoredEntry('c', { managers }) });
  const baseline = createEntries({ kubeling: 1 });
  const [before, after] = [createEntries({ kubeling: 1, kubectl: 2 }), createEntries({ kubeling: 3, kubectl: 2 })];
  expect(rebaseEntries(baseline, before, after, ['c'])).toEqual(createState(baseline));
});

test("includes the ports that the change allocated or freed, and not the user's", async () => {
  const range = (used: boolean[]) => {
    const bits = used.map(Number).join('').padStart(24, '0').match(/.{8}/g) ?? [];
    return {
      'ranges/servicenodeports': createStoredEntry('', {
        body: RangeAllocation.encode({ data: Buffer.from(bits.map((byte) => +`0b${byte}`)) }),
      }),
    };
  };
  const port = fc.record({ baseline: fc.boolean(), before: fc.boolean(), after: fc.boolean() });
  const property = fc.property(fc.array(port, { maxLength: 24 }), (ports) => {
    const [baseline, before, after] = ['baseline', 'before', 'after'].map((when) =>
      range(ports.map((each) => each[when])),
    );
    const [entry] = rebaseEntries(baseline, before, after).values();
    const expected = ports.map((each) => Number(each.before === each.after ? each.baseline : each.after)).join('');
    expect(Number(`0x0${decodeObject(RangeAllocation, entry)?.data.toString('hex')}`)).toBe(Number(`0b0${expected}`));
  });
  await fc.assert(property, { seed: 1 });
});
