import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { getMinorVersion } from '../../src/components/versions.ts';
import { getJson, getPids } from '../support/inspect.ts';
import { createScratchDirectory, kubectl, kubeling, writeConfigFile } from '../support/kubeling.ts';

const cluster = { name: 'default' };
/** The cache then supplies etcd 3.4. */
const withoutBinDirectory = { env: { KUBELING_BIN_DIR: '' } };

/** Returns a directory with an etcd that reports `version`, and exits at once. */
function createFailingEtcd(version: string) {
  const directory = createScratchDirectory({ etcd: `#!/bin/sh\necho "etcd Version: ${version}"\n` });
  chmodSync(join(directory, 'etcd'), 0o755);
  return directory;
}

test('an etcd that would downgrade the data, or skip a minor version, is refused before anything changes', async () => {
  await kubeling(['create', 'cluster', '--preset', 'envtest']);
  await kubectl(cluster, ['create', 'configmap', 'kept']);
  const pids = await getPids(cluster.name);
  const apply = ['apply', 'cluster', '--config', writeConfigFile({ preset: 'envtest' })];
  await expect(kubeling(apply, withoutBinDirectory)).rejects.toThrow(
    /wrote this cluster's data, but .* is etcd 3\.4\./,
  );
  expect(await getPids(cluster.name)).toEqual(pids);

  await kubeling(['stop', 'cluster']);
  const directory = createFailingEtcd('3.20.0');
  await expect(kubeling(['start', 'cluster'], { env: { KUBELING_BIN_DIR: directory } })).rejects.toThrow(
    `${join(directory, 'etcd')} is etcd 3.20.0`,
  );
  await kubeling(['start', 'cluster']);
  expect(await kubectl(cluster, ['get', 'configmaps', '-o', 'name'])).toContain('configmap/kept');
});

test('after the next minor version of etcd failed to start, the previous one starts', async () => {
  const name = 'failed-upgrade';
  await kubeling(['create', 'cluster', '--name', name, '--preset', 'envtest']);
  await kubeling(['stop', 'cluster', '--name', name]);
  const { version } = (await getJson('artifacts', '--runtime', 'binary')).find(({ name }) => name === 'etcd');
  const env = { KUBELING_BIN_DIR: createFailingEtcd(`3.${getMinorVersion(version) + 1}.0`) };
  await expect(kubeling(['start', 'cluster', '--name', name], { env })).rejects.toThrow('etcd exited');
  await kubeling(['start', 'cluster', '--name', name]);
  expect(await kubectl({ name }, ['get', '--raw', '/readyz'])).toBe('ok');
});
