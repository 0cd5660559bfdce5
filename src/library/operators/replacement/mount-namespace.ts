// Gives a process this machine's file system with further mounts, without root and without changing that file system.
// A mount point that does not exist is created in a shadow: a scratch directory that has a bind mount for each entry of
// the real directory, and is mounted over it.
import { execFile } from 'node:child_process';
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { delimiter, dirname, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { CommandError } from '../../../process/command.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { getErrorCode, KubelingError, UsageError } from '../../../support/errors.ts';

export interface BindMount {
  source: string;
  target: string;
  isReadOnly: boolean;
}

/** Returns the command that runs `command` in the namespace. Each step is an exec, so the process ID is the program's. */
export type CommandWrapper = (command: string[]) => string[];

/** The settings with which distributions forbid unprivileged user namespaces, and the value that allows them. */
const USER_NAMESPACE_SYSCTLS = [
  { name: 'kernel.apparmor_restrict_unprivileged_userns', forbidding: '1', allowing: '0' },
  { name: 'kernel.unprivileged_userns_clone', forbidding: '0', allowing: '1' },
  { name: 'user.max_user_namespaces', forbidding: '0', allowing: '15000' },
];

const isRoot = () => process.geteuid?.() === 0;
const getUnshareCommand = () => ['unshare', '--mount', ...(isRoot() ? [] : ['--map-root-user'])];

export function describeNamespaceFix(readSysctl: (name: string) => string | undefined): string {
  const sysctl = USER_NAMESPACE_SYSCTLS.find(({ name, forbidding }) => readSysctl(name) === forbidding);
  return sysctl
    ? `Allow unprivileged namespaces with: sudo sysctl -w ${sysctl.name}=${sysctl.allowing}`
    : 'In a container, allow that with: docker run --cap-add SYS_ADMIN --security-opt apparmor=unconfined';
}

let areNamespacesAllowed = false;

export async function assertNamespacesAllowed(): Promise<void> {
  if (areNamespacesAllowed) return;
  const problem = "Replacing a container needs a Linux mount namespace, in which the process sees the pod's files";
  if (process.platform !== 'linux')
    throw new UsageError(`${problem}. Here, use spawn with serviceAccount and webhooks.`);
  const [program = '', ...args] = getUnshareCommand();
  try {
    // unshare makes the mounts private, which fails where a security module allows the namespace but no mount.
    await promisify(execFile)(program, [...args, 'true']);
    areNamespacesAllowed = true;
  } catch (cause) {
    if (getErrorCode(cause) === 'ENOENT') throw new KubelingError(`${problem}. Install util-linux, for its unshare.`);
    const readSysctl = (name: string) => {
      const path = `/proc/sys/${name.replace('.', '/')}`;
      return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
    };
    const { stderr = '' } = cause as { stderr?: string };
    throw new KubelingError(
      `${problem}, and this machine forbids one (${stderr.trim()}).\n${describeNamespaceFix(readSysctl)}`,
    );
  }
}

/** The wrapper would report a missing program only as an exit code. */
export function assertExecutable(program: string, cwd: string, searchPath = ''): void {
  const directories = program.includes('/') ? [''] : searchPath.split(delimiter);
  const candidates = directories.map((directory) => resolve(cwd, directory, program));
  try {
    accessSync(candidates.find(existsSync) ?? (candidates[0] as string), constants.X_OK);
  } catch (cause) {
    throw new CommandError(program, cause);
  }
}

const isInside = (path: string, directory: string) => path === directory || path.startsWith(join(directory, '/'));

/** Splits a path into its longest existing prefix, with symbolic links resolved, and the rest. */
function splitAtExisting(path: string): { existing: string; missing: string } {
  let prefix = path;
  while (!existsSync(prefix)) prefix = dirname(prefix);
  return { existing: realpathSync(prefix), missing: relative(prefix, path) };
}

function createMountPoint(path: string, source: string): void {
  const isDirectory = statSync(source).isDirectory();
  mkdirSync(isDirectory ? path : dirname(path), { recursive: true });
  if (!isDirectory && !existsSync(path)) writeFileSync(path, '');
}

const escapeFstabField = (text: string) =>
  text.replace(/[ \t\n\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`);

const formatMount = (source: string, target: string, options: string) =>
  `${escapeFstabField(source)} ${escapeFstabField(target)} none ${options}\n`;

function copyLink(source: string, target: string): void {
  try {
    symlinkSync(readlinkSync(source), target);
  } catch (error) {
    // Another program has just removed it.
    logIgnoredError(`Copying the link ${source}`)(error);
  }
}

/** Returns the fstab lines that make `shadow` look like `directory`. */
function fillShadow(directory: string, shadow: string): string[] {
  mkdirSync(shadow, { recursive: true });
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const [source, target] = [join(directory, entry.name), join(shadow, entry.name)];
    if (entry.isSymbolicLink()) {
      copyLink(source, target);
      return [];
    }
    if (entry.isDirectory()) mkdirSync(target);
    else writeFileSync(target, '');
    return formatMount(source, target, 'rbind,nofail');
  });
}

/** Writes the shadows and an fstab into `scratch`, which must outlive the processes. */
export function prepareMountNamespace(
  mounts: BindMount[],
  scratch: string,
  { cwd, env }: { cwd: string; env: NodeJS.ProcessEnv },
): CommandWrapper {
  const resolved = mounts
    .map((mount) => ({ ...mount, ...splitAtExisting(mount.target) }))
    .map((mount) => ({ ...mount, target: join(mount.existing, mount.missing) }))
    .sort((left, right) => left.target.length - right.target.length);
  const shadows = new Map<string, string>();
  const lines: string[] = [];
  for (const [index, { source, target, existing, missing }] of resolved.entries()) {
    const parent = resolved.slice(0, index).findLast((other) => isInside(target, other.target));
    if (parent) createMountPoint(join(parent.source, relative(parent.target, target)), source);
    else if (missing) {
      const shadow = shadows.getOrInsertComputed(existing, () => {
        const path = join(scratch, `shadow-${shadows.size}`);
        for (const line of fillShadow(existing, path)) lines.push(line);
        return path;
      });
      createMountPoint(join(shadow, missing), source);
    }
  }
  // A mount over / has no effect on a process, so that shadow becomes its root directory.
  const root = shadows.get('/') ?? '/';
  shadows.delete('/');
  for (const [directory, shadow] of [...shadows].sort(([left], [right]) => left.length - right.length))
    lines.push(formatMount(shadow, join(root, directory), 'rbind'));
  for (const { source, target, isReadOnly } of resolved)
    lines.push(formatMount(source, join(root, target), isReadOnly ? 'bind,ro' : 'bind'));
  const fstab = join(scratch, 'fstab');
  writeFileSync(fstab, lines.join(''));

  // A second user namespace gives the process its own user ID back.
  const userFlags = isRoot() ? [] : [`--map-user=${process.geteuid?.()}`, `--map-group=${process.getegid?.()}`];
  // A shell drops the variables whose names are not identifiers.
  const droppedVariables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined || /^[A-Za-z_]\w*$/.test(name) ? [] : `${name}=${value}`,
  );
  return (command) => [
    ...getUnshareCommand(),
    ...['sh', '-c', 'mount --no-mtab --no-canonicalize --all --fstab "$0" && exec "$@"', fstab],
    ...['unshare', ...userFlags, ...(root === '/' ? [] : [`--root=${root}`]), `--wd=${cwd}`, '--'],
    ...(droppedVariables.length ? ['env', '--', ...droppedVariables] : []),
    ...command,
  ];
}
