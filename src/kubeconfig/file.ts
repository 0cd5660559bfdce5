import { accessSync, constants, existsSync, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { createWriteError, resolveOutputPath, writePrivateFile } from '../support/files.ts';
import { MIB } from '../support/units.ts';
import { decodeText, encodeTextLike, readUserBytes } from '../support/user-file.ts';
import { findWritableAncestor } from '../support/writable.ts';
import { withKubeconfigLock } from './lock.ts';

const MAX_BYTES = 32 * MIB;

/** KUBECONFIG=/dev/null is a common way to have no kubeconfig. */
const isNullDevice = (file: string) => existsSync(file) && statSync(file).isCharacterDevice();

const readKubeconfigBytes = async (file: string) =>
  existsSync(file) && !isNullDevice(file) ? readUserBytes(file, MAX_BYTES) : Buffer.alloc(0);

export const readKubeconfigFile = async (file: string): Promise<string> =>
  decodeText(await readKubeconfigBytes(file), file);

/** Throws if the file could not be replaced. It writes nothing. */
export function assertFileWritable(file: string): void {
  if (isNullDevice(file)) return;
  const target = resolveOutputPath(file);
  try {
    if (existsSync(target)) accessSync(target, constants.W_OK);
    findWritableAncestor(dirname(target));
  } catch (cause) {
    throw createWriteError(file, cause);
  }
}

/** Replaces a file's text atomically under its lock. Symlinks to it, its encoding, mode and owner are preserved. */
export async function changeKubeconfigFile(file: string, change: (text: string) => string): Promise<void> {
  if (isNullDevice(file)) return;
  assertFileWritable(file);
  const target = resolveOutputPath(file);
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  const rewrite = async () => {
    const bytes = await readKubeconfigBytes(file);
    const before = decodeText(bytes, file);
    const after = change(before);
    const mode = statSync(target, { throwIfNoEntry: false })?.mode;
    if (after !== before)
      writePrivateFile(target, encodeTextLike(after, bytes), { durable: true, mode, isLocked: true });
  };
  // kubectl locks the name that it was given, which may be the link or its target.
  const lockLinkToo = target !== file && isWritableDirectory(dirname(file));
  await withKubeconfigLock(target, () => (lockLinkToo ? withKubeconfigLock(file, rewrite) : rewrite()));
}

function isWritableDirectory(directory: string): boolean {
  try {
    accessSync(directory, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
