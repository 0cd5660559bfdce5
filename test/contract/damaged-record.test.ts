import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getJson, getStateDirectory } from '../support/inspect.ts';
import { createScratchDirectory, createUniqueName, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { findAllLeftovers } from '../support/leftovers.ts';

test('a cluster whose record holds garbage is listed as damaged, and delete removes all of it', async () => {
  const name = createUniqueName();
  const kubeconfig = join(createScratchDirectory(), 'kubeconfig');
  await kubeling(['create', 'cluster', '--name', name, '--config', writeConfigFile({ kubeconfig })]);
  expect(readFileSync(kubeconfig, 'utf8')).toContain(name);
  const recordFile = join(getStateDirectory(name), 'cluster.json');
  const record = readFileSync(recordFile);
  // So that a failure of this test leaves a cluster that can be deleted.
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') writeFileSync(recordFile, record);
  });
  writeFileSync(recordFile, 'garbage');

  expect(await getJson('clusters')).toMatchObject([{ name, status: 'damaged' }]);
  await expect(kubeling(['reset', '--name', name])).rejects.toThrow(`kubeling delete cluster --name ${name}`);
  expect((await kubeling(['delete', 'cluster', '--name', name])).stdout).toBe(`Deleted the cluster ${name}.`);
  expect(await findAllLeftovers(name)).toEqual([]);
  expect(readFileSync(kubeconfig, 'utf8')).not.toContain(name);
});
