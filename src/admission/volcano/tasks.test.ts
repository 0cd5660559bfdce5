import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { validateDependencies } from './tasks.ts';

const buildTasks = (edges: number[][]) =>
  edges.map((others, index) => ({ name: `t${index}`, dependsOn: { name: others.map((other) => `t${other}`) } }));

test('dependencies are rejected exactly when some path through them never ends', async () => {
  const graph = fc.array(fc.array(fc.nat(4), { maxLength: 2 }), { minLength: 5, maxLength: 5 });
  const property = fc.property(graph, (edges) => {
    const hasPath = (from: number, steps: number) => !steps || edges[from].some((next) => hasPath(next, steps - 1));
    expect(validateDependencies(buildTasks(edges)).length > 0).toBe(edges.some((_, from) => hasPath(from, 5)));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a long chain is accepted', () => {
  expect(
    validateDependencies(buildTasks(Array.from({ length: 20_000 }, (_, index) => (index ? [index - 1] : [])))),
  ).toEqual([]);
});
