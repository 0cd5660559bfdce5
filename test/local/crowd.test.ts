import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { getJson } from '../support/inspect.ts';
import { createUniqueName, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { findAllLeftovers } from '../support/leftovers.ts';

test('eight creates at once all come up, and all reach the kubeconfig', async () => {
  const names = Array.from({ length: 8 }, createUniqueName);
  await Promise.all(
    names.map((name) => kubeling(['create', 'cluster', '--name', name, '--config', writeConfigFile()])),
  );
  expect((await getJson('clusters')).map(({ status }) => status)).toEqual(names.map(() => 'running'));
  for (const name of names) expect(readFileSync(process.env.KUBECONFIG, 'utf8')).toContain(`kubeling-${name}`);
  await kubeling(['delete', 'cluster', '--all']);
  expect((await Promise.all(names.map(findAllLeftovers))).flat()).toEqual([]);
});
