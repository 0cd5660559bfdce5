// Installs what a sandbox needs from Debian's packages.
import {
  existsSync,
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  mkdtempSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';

/** Why this machine cannot have a sandbox, or undefined if it can. */
export async function findSandboxProblem(): Promise<string | undefined> {
  if (!existsSync('/etc/debian_version')) return 'this machine does not run Debian';
  if (process.getuid?.() !== 0) return 'this user is not root';
  const { failed, stderr } = await execa('unshare', ['--net', '--mount', '--pid', '--fork', 'true'], { reject: false });
  return failed ? `this machine allows no new namespace (${stderr})` : undefined;
}

/** Installs the packages that are missing, and neither starts nor enables any of their services. */
export async function ensurePackages(names: string[]): Promise<void> {
  const query = ['--show', '--showformat', `\${db:Status-Status} \${Package}\n`, ...names];
  const { stdout: lines } = await execa('dpkg-query', query, { reject: false, lines: true });
  const missing = names.filter((name) => !lines.includes(`installed ${name}`));
  if (missing.length === 0) return;

  console.error(`Installing ${missing.join(', ')}`);
  // Packages start and enable services through these commands. A started engine would rewrite the machine's firewall.
  const stubs = mkdtempSync(join(tmpdir(), 'kubeling-apt-'));
  for (const name of ['invoke-rc.d', 'deb-systemd-invoke', 'deb-systemd-helper', 'update-rc.d']) {
    writeFileSync(join(stubs, name), '#!/bin/sh\n', { mode: 0o755 });
  }
  const options = ['-o', `DPkg::Path=${stubs}:/usr/sbin:/usr/bin:/sbin:/bin`, '-o', 'DPkg::Lock::Timeout=600'];
  const apt = (...args: string[]) =>
    execa('flock', ['/run/lock/kubeling-apt', 'apt-get', '-qq', ...options, ...args], {
      env: { DEBIAN_FRONTEND: 'noninteractive' },
    });
  try {
    await apt('update');
    await apt('install', '--yes', '--no-install-recommends', ...missing);
  } finally {
    rmSync(stubs, { recursive: true });
  }
}

/**
 * Unpacks a package of another Debian release into `directory`, unless that exists. apt verifies it as usual, but with
 * its own sources and lists, so the machine's packages stay as they are.
 */
export async function unpackPackage(name: string, release: string, directory: string): Promise<void> {
  if (existsSync(directory)) return;
  mkdirSync(dirname(directory), { recursive: true });
  using staging = mkdtempDisposableSync(`${directory}-`);
  const cwd = staging.path;
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  const keyring = '/usr/share/keyrings/debian-archive-keyring.gpg';
  writeFileSync(join(cwd, 'sources.list'), `deb [signed-by=${keyring}] http://deb.debian.org/debian ${release} main\n`);
  const options = Object.entries({
    'Dir::Etc::SourceList': join(cwd, 'sources.list'),
    'Dir::Etc::SourceParts': '-',
    'Dir::State::Lists': join(cwd, 'lists'),
    'Dir::Cache': cwd,
    'APT::Sandbox::User': 'root',
  }).flatMap((option) => ['-o', option.join('=')]);
  await execa('apt-get', ['-qq', ...options, 'update'], { cwd });
  await execa('apt-get', ['-qq', ...options, 'download', `${name}/${release}`], { cwd });
  await execa('dpkg-deb', ['--extract', ...globSync('*.deb', { cwd }), 'root'], { cwd });
  if (!existsSync(directory)) renameSync(join(cwd, 'root'), directory);
}
