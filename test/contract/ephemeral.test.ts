import { existsSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { getStateDirectory } from '../support/inspect.ts';
import { runtimeConfig } from '../support/kubeling.ts';
import { findAllLeftovers } from '../support/leftovers.ts';
import {
  CLEANUP_TIMEOUT,
  createProject,
  findProcessesWith,
  findTraces,
  listClusterNames,
  startOwner,
} from '../support/owners.ts';

const create = `
  import { createCluster } from 'kubeling';
  const cluster = await createCluster(${JSON.stringify(runtimeConfig)});`;

const leftOf = async (name: string) => [...findTraces(name), ...(await findAllLeftovers(name))];

/** More than its directory. */
const running = async (name: string) =>
  (await findAllLeftovers(name)).filter((each) => each !== getStateDirectory(name));

test('SIGKILL to the owner and its group removes the cluster, though kubeling was uninstalled', async () => {
  const directory = createProject();
  const owner = startOwner(
    `${create}
    console.log(JSON.stringify(cluster.name));
    setInterval(() => {}, 1000);`,
    { cwd: directory },
  );
  const name = await owner.next();
  expect(await running(name)).not.toEqual([]);
  expect(existsSync(process.env.KUBECONFIG)).toBe(false);

  // A host's credentials are read by a package that is not bundled.
  if (runtimeConfig.runtime !== 'kubernetes') rmSync(directory, { recursive: true });
  process.kill(-owner.pid, 'SIGKILL');
  await expect.poll(() => leftOf(name), CLEANUP_TIMEOUT).toEqual([]);
});

test('SIGKILL in the middle of a create leaves nothing', async () => {
  const owner = startOwner(create);
  await expect.poll(listClusterNames, { timeout: 60_000, interval: 5 }).toHaveLength(1);
  const [name] = listClusterNames();
  await expect.poll(() => running(name), { timeout: 60_000, interval: 5 }).not.toEqual([]);
  process.kill(owner.pid, 'SIGKILL');
  await expect.poll(() => leftOf(name), CLEANUP_TIMEOUT).toEqual([]);
});

test('a program that forgets its cluster and operator exits by itself, and they go with it', async () => {
  const owner = startOwner(`${create}
    const operator = await cluster.spawn([process.execPath, '-e', 'setInterval(() => {}, 1000)']);
    console.log(JSON.stringify({ name: cluster.name, pid: operator.pid }));`);
  const { name, pid } = await owner.next();
  expect(await owner.ended()).toMatchObject({ exitCode: 0, stderr: '' });
  await expect.poll(() => leftOf(name), CLEANUP_TIMEOUT).toEqual([]);
  expect(findProcessesWith('setInterval').map((found) => found.pid)).not.toContain(pid);
});
