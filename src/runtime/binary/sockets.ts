import { existsSync, readdirSync, rmSync, statfsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Linux's magic numbers of ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and OverlayFS. Network and shared ones may reject sockets. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x01021994, 0x794c7630];

/** Whether a Unix socket can be created in `directory`, which need not exist yet. */
export function supportsUnixSockets(directory: string): boolean {
  if (process.platform !== 'linux') return false;
  return existsSync(directory)
    ? LOCAL_FILE_SYSTEMS.includes(statfsSync(directory).type)
    : supportsUnixSockets(dirname(directory));
}

/** Removes the sockets that a killed process left in `directory`. etcd 3.4 fails to bind to an existing path. */
export function removeStaleSockets(directory: string): void {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    if (entry.isSocket()) rmSync(join(directory, entry.name));
  }
}
