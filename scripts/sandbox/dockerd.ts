// A Docker engine of its own inside a sandbox.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePackages, unpackPackage } from './debian.ts';
import { cache } from './images.ts';
import type { Sandbox } from './namespace.ts';

/** Starts the engine with these image archives loaded, and returns the variables that select it. */
export async function startDockerd(sandbox: Sandbox, archives: string[]): Promise<Record<string, string>> {
  // Debian 12's engine refuses privileged containers on a machine that lacks any capability.
  const engineRoot = join(cache, 'test-tools/docker-trixie');
  await Promise.all([
    ensurePackages(['docker.io', 'containerd', 'runc', 'iptables']),
    unpackPackage('docker.io', 'trixie', engineRoot),
  ]);
  const PATH = `${join(engineRoot, 'usr/sbin')}:${process.env.PATH}`;
  // The sandbox has its own /run, so the default socket, pid file and exec root are private already.
  const env = { DOCKER_HOST: 'unix:///run/docker.sock', DOCKER_CONTEXT: '', DOCKER_TLS_VERIFY: '' };
  const docker = (...args: string[]) => sandbox.run('docker', args, { env });
  const config = join(sandbox.directory, 'daemon.json');
  writeFileSync(
    config,
    JSON.stringify({
      'data-root': join(sandbox.directory, 'docker'),
      'cgroup-parent': `/${sandbox.cgroup}`,
      'exec-opts': ['native.cgroupdriver=cgroupfs'],
    }),
  );
  // Older engines write a key there.
  await sandbox.run('mount', ['--mkdir', '-t', 'tmpfs', 'tmpfs', '/etc/docker']);
  await sandbox.daemon('dockerd', 'dockerd', ['--config-file', config], {
    env: { PATH },
    ready: () => docker('version'),
  });
  await Promise.all(archives.map((archive) => docker('load', '--input', archive)));
  return env;
}
