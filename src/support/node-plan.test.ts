import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { planNodes } from './node-plan.ts';
import type { NodeGroup } from './simulation.ts';

test('a plan reaches the count, and removes only the highest of the nodes that kubeling created', async () => {
  const slots = fc.array(fc.constantFrom('absent', 'created', 'applied', 'other group'), { maxLength: 14 });
  const property = fc.property(slots, fc.nat(14), (kinds, count) => {
    const nodes = kinds
      .map((kind, index) => ({
        kind,
        name: `${kind === 'other group' ? 'gpu' : 'node'}-${index}`,
        group: kind === 'other group' ? 'gpu' : 'node',
        template: kind === 'applied' ? undefined : 'digest',
      }))
      .filter(({ kind }) => kind !== 'absent');
    const getNames = (expected: string) => nodes.filter(({ kind }) => kind === expected).map(({ name }) => name);
    const groups = [{ name: 'node', count } as NodeGroup];
    const { members, surplus } = planNodes(nodes.toReversed(), { groups, prune: false });
    const names = members.map(({ name }) => name);
    expect(surplus).toEqual(getNames('created').slice(count));
    expect(new Set(names).size).toBe(count);
    expect(names).toEqual(expect.arrayContaining(getNames('created').slice(0, count)));
    expect(names.filter((name) => getNames('applied').includes(name))).toEqual([]);
  });
  await fc.assert(property, { seed: 1 });
});
