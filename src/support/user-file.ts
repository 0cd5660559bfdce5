import { createReadStream } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { getErrorCode, getErrorMessage, UsageError } from './errors.ts';
import { MIB } from './units.ts';

export function createReadError(path: string, cause: unknown): UsageError {
  const reason = getErrorCode(cause) === 'ENOENT' ? 'there is no such file' : getErrorMessage(cause);
  return new UsageError(`Cannot read ${path}: ${reason}. Check the path.`, { cause });
}

/** Reads a user-supplied file, or a pipe such as /dev/stdin, of at most `maxBytes`. */
export async function readUserBytes(path: string, maxBytes: number): Promise<Buffer> {
  const chunks = await createReadStream(path, { end: maxBytes })
    .toArray()
    .catch((cause) => {
      throw createReadError(path, cause);
    });
  const bytes = Buffer.concat(chunks);
  if (bytes.length <= maxBytes) return bytes;
  throw new UsageError(`${path} is larger than the limit of ${maxBytes / MIB} MiB. Split it or make it smaller.`);
}

/** Decodes UTF-8, or UTF-16 with a byte-order mark. The mark is removed. */
export function decodeText(bytes: Buffer, path: string): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new UsageError(`${path} is not UTF-8 or UTF-16 text. Save it as UTF-8.`, { cause });
  }
}

/** Encodes `text` with the encoding and byte-order mark of `original`. */
export function encodeTextLike(text: string, original: Buffer): Buffer {
  const encoding = getBOMEncoding(original);
  if (!encoding) return Buffer.from(text);
  const bytes = Buffer.from(`\uFEFF${text}`, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

export const readUserFile = async (path: string, maxBytes: number): Promise<string> =>
  decodeText(await readUserBytes(path, maxBytes), path);
