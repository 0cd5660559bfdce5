// conda-forge's etcd ends at 3.4, which sends no progress notifications. Users run later releases, where lists and watches differ.
import { join } from 'node:path';
import { testCacheDirectory } from './setup.ts';

const root = join(testCacheDirectory, 'test-tools/etcd-trixie');

/** A value for KUBELING_BIN_DIR that has Debian's etcd 3.5, once `installNewerEtcd` has run. */
export const newerEtcdDirectory: string = join(root, 'usr/bin');

export async function installNewerEtcd(): Promise<void> {
  await (await import('./sandbox/debian.ts')).unpackPackage('etcd-server', 'trixie', root);
}
