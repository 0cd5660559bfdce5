import {
  chmodSync,
  chownSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, isAbsolute } from 'node:path';
import { threadId } from 'node:worker_threads';
import { logIgnoredError } from './debug.ts';
import { getErrorCode, getErrorMessage, KubelingError, UsageError } from './errors.ts';

export const getTemporaryPath = (target: string, pid = process.pid): string =>
  `${target}.kubeling-${threadId ? `${threadId}-` : ''}${pid}.tmp`;

/** Returns the file that a write to `path` replaces: the target of its symlinks, which need not exist. */
export function resolveOutputPath(path: string): string {
  try {
    // statSync also rejects a symlink loop, with ELOOP.
    if (statSync(path, { throwIfNoEntry: false })?.isFile() !== false) {
      let target = path;
      while (lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) {
        const [directory, link] = [realpathSync.native(dirname(target)), readlinkSync(target)];
        // path.resolve would collapse `..` after a symlinked directory, which the kernel does not.
        target = isAbsolute(link) ? link : `${directory}/${link}`;
      }
      return target;
    }
  } catch (cause) {
    throw createWriteError(path, cause);
  }
  throw new UsageError(`Cannot write ${path}: it is not a regular file. Specify a regular file or a new path.`);
}

export interface AtomicWriteOptions {
  /** Flush to disk before the rename, so that the content survives a power failure. */
  durable?: boolean;
  /** Permission bits. Default: 0o600. */
  mode?: number;
  /** The caller holds a lock on the file. The temporary name is then fixed, so a later write removes a leftover. */
  isLocked?: boolean;
}

/** Replaces a file atomically. Symlinks to it and its owner are preserved. */
export function writePrivateFile(
  path: string,
  content: string | Buffer,
  { durable = false, mode, isLocked }: AtomicWriteOptions = {},
): void {
  const target = resolveOutputPath(path);
  const temporaryPath = isLocked ? `${target}.kubeling-new` : getTemporaryPath(target);
  try {
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    rmSync(temporaryPath, { force: true });
    try {
      // Not write-file-atomic: it ignores a partial write, so a full disk would commit a truncated file.
      writeFileSync(temporaryPath, content, { flag: 'wx', mode: 0o600, flush: durable });
      copyOwner(target, temporaryPath);
      if (mode !== undefined) chmodSync(temporaryPath, mode);
      renameSync(temporaryPath, target);
    } finally {
      rmSync(temporaryPath, { force: true });
    }
  } catch (cause) {
    throw createWriteError(path, cause);
  }
}

function copyOwner(source: string, destination: string): void {
  const previous = statSync(source, { throwIfNoEntry: false });
  if (!previous || (previous.uid === process.getuid?.() && previous.gid === process.getgid?.())) return;
  try {
    chownSync(destination, previous.uid, previous.gid);
  } catch (error) {
    // Only root may change the owner, and some file systems have none.
    logIgnoredError(`preserve the owner of ${source}`)(error);
  }
}

export const createWriteError = (path: string, cause: unknown): KubelingError =>
  new KubelingError(
    `Cannot write ${path}.\n  ${getErrorMessage(cause)}\nCheck that its directory is writable and has free space.`,
    {
      cause,
    },
  );

/** Reads one of kubeling's own JSON files, or returns undefined if there is none. */
export function readJsonFile<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch (cause) {
    if (getErrorCode(cause) === 'ENOENT' || getErrorCode(cause) === 'ENOTDIR') return undefined;
    throw new KubelingError(`Cannot read ${path}: ${getErrorMessage(cause)}`, { cause });
  }
}

/** The path of a file that the build puts in dist/, such as `simulator.mjs`. */
export const resolveDistFile = (name: string): string => createRequire(import.meta.url).resolve(`#dist/${name}`);
