// Holds a sandbox until its standard input closes, which also happens when its owner is killed, and then removes it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import pRetry from 'p-retry';

const CGROUPS = '/sys/fs/cgroup';

// When `cat` exits so does pid 1, and the kernel then kills every process in the namespace.
const SET_UP = `
  ip link set lo up
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir -p /opt/containerd
  mount -t tmpfs tmpfs /opt/containerd
  mount --make-rshared /
  echo ready
  exec cat >/dev/null`;

function removeCgroup(path: string): void {
  if (!existsSync(path)) return;
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeCgroup(join(path, entry.name));
  }
  rmdirSync(path);
}

const directory = mkdtempSync(join(tmpdir(), 'kubeling-sandbox-'));
const cgroup = basename(directory);
try {
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--mount-proc', '--kill-child'];
  const holder = spawn('unshare', [...namespaces, 'tini', '--', 'sh', '-ec', SET_UP], {
    stdio: ['inherit', 'pipe', 'inherit'],
  });
  holder.stdout.once('data', () => console.log(JSON.stringify({ pid: holder.pid, directory, cgroup })));
  await once(holder, 'exit');
} finally {
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  for (const hierarchy of ['.', ...readdirSync(CGROUPS)]) {
    await pRetry(() => removeCgroup(join(CGROUPS, hierarchy, cgroup)), { retries: 8, minTimeout: 20 });
  }
}
