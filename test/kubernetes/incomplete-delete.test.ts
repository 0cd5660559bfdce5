import { expect, test } from 'vitest';
import { getStatus } from '../support/inspect.ts';
import { createUniqueName, kubeling } from '../support/kubeling.ts';
import { admin, bare, create, findObjectsNamed, getCorePath, getNames, getRootObject } from './host.ts';

test('delete fails and names the objects that finalizers keep on the host, and can be repeated', async () => {
  const name = createUniqueName();
  await create(name, bare);
  const rootName = (await getRootObject(name)).metadata.name;
  const paths = [getCorePath(`configmaps/${rootName}`), getCorePath(`services/${rootName}-etcd`)];
  const setFinalizers = (finalizers: string[]) =>
    Promise.all(paths.map((path) => admin.patch(path, 'merge', { metadata: { finalizers } })));
  await setFinalizers(['example.com/backup']);

  const result = await kubeling(['delete', 'cluster', '--name', name], { reject: false });
  await setFinalizers([]);
  expect(result.exitCode).toBe(1);
  expect(result.stderr).toContain(`ConfigMap/${rootName} (finalizers: example.com/backup)`);
  expect(result.stderr).toContain(`Service/${rootName}-etcd (finalizers: example.com/backup)`);
  expect(await getStatus(name)).toBeDefined();

  await kubeling(['delete', 'cluster', '--name', name]);
  expect(getNames(await findObjectsNamed(rootName))).toEqual([]);
  expect(await getStatus(name)).toBeUndefined();
});
