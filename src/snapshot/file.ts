// A saved state on disk. docs/reset-and-snapshots.md describes the format.

import { createHash, type Hash } from 'node:crypto';
import { readSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import { REGISTRY_PREFIX } from '../etcd/keys.ts';
import { bool, bytes, defineMessage, repeated, string } from '../etcd/protobuf.ts';
import { getErrorCode, getErrorMessage, KubelingError } from '../support/errors.ts';
import { writePrivateFile } from '../support/files.ts';
import { MIB } from '../support/units.ts';
import { createReadError } from '../support/user-file.ts';
import type { SavedState } from './saved-state.ts';

const FORMAT_VERSION = 1;
const MAX_BYTES = 1024 * MIB;
const FIRST_LINE = /^kubeling-snapshot (\d+) (.*)\n/;
const FIRST_LINE_BYTES = 128;
const TOO_LARGE = `is larger than the limit of ${MAX_BYTES / MIB} MiB`;

const Entry = defineMessage({ key: [1, string], value: [2, bytes], expires: [3, bool] });
const Snapshot = defineMessage({ origin: [1, string], entries: [2, repeated(Entry)] });

const originSchema = z.object({
  clusterId: z.string(),
  kubeVersion: z.string(),
  serviceSubnet: z.string(),
  podSubnet: z.string(),
  revision: z.int().check(z.nonnegative()),
});

const formatChecksum = (hash: Hash) => `sha256:${hash.digest('hex')}`;

export function encodeState({ origin, entries }: SavedState): Buffer {
  const content = Snapshot.encode({
    origin: JSON.stringify(origin),
    entries: [...entries].map(([key, { value, expires }]) => ({ key, value, expires })),
  });
  if (content.length > MAX_BYTES) throw new KubelingError(`The cluster's state ${TOO_LARGE}. Delete some objects.`);
  const body = gzipSync(content, { level: 1 });
  const firstLine = Buffer.from(
    `kubeling-snapshot ${FORMAT_VERSION} ${formatChecksum(createHash('sha256').update(body))}\n`,
  );
  return Buffer.concat([firstLine, body]);
}

export function writeStateFile(path: string, state: SavedState, { durable = true } = {}): void {
  writePrivateFile(path, encodeState(state), { durable });
}

/** `remedy` ends the error message for an invalid file. */
export async function readStateFile(path: string, remedy: string): Promise<SavedState> {
  const createError = (reason: string, cause?: unknown) => new KubelingError(`${path} ${reason}. ${remedy}`, { cause });
  const file = await open(path).catch((cause) => Promise.reject(createReadError(path, cause)));
  let body: Buffer;
  try {
    if ((await file.stat()).size > MAX_BYTES) throw createError(TOO_LARGE);
    const checksum = parseHeader(readFirstLine(file), path, createError);
    const hash = createHash('sha256');
    const chunks: Buffer[] = [];
    // `end` also limits a pipe, whose size is unknown.
    for await (const chunk of file.createReadStream({ end: MAX_BYTES, highWaterMark: MIB, autoClose: false })) {
      hash.update(chunk);
      chunks.push(chunk);
    }
    if (checksum !== formatChecksum(hash)) throw createError('is damaged: its checksum does not match its content');
    body = Buffer.concat(chunks);
  } catch (error) {
    throw error instanceof KubelingError ? error : createReadError(path, error);
  } finally {
    await file.close();
  }
  try {
    return decodeState(gunzipSync(body, { maxOutputLength: MAX_BYTES }));
  } catch (cause) {
    throw createError(
      getErrorCode(cause) === 'ERR_BUFFER_TOO_LARGE' ? TOO_LARGE : `is damaged: ${getErrorMessage(cause)}`,
      cause,
    );
  }
}

/** Reads byte by byte, so that a pipe is left at the start of the body. */
function readFirstLine(file: FileHandle): string {
  const byte = Buffer.alloc(1);
  let line = '';
  while (line.length < FIRST_LINE_BYTES && !line.endsWith('\n') && readSync(file.fd, byte))
    line += byte.toString('latin1');
  return line;
}

/** Returns the checksum that the header states. */
function parseHeader(line: string, path: string, createError: (reason: string) => Error): string {
  const [, version, checksum] = FIRST_LINE.exec(line) ?? [];
  if (checksum === undefined) throw createError('is not a kubeling snapshot, or its beginning is damaged');
  if (Number(version) === FORMAT_VERSION) return checksum;
  throw new KubelingError(
    `${path} has format version ${version}, and this kubeling reads version ${FORMAT_VERSION}. Upgrade kubeling.`,
  );
}

function decodeState(content: Buffer): SavedState {
  const { origin, entries } = Snapshot.decode(content);
  if (!entries.every(({ key }) => key.startsWith(REGISTRY_PREFIX)))
    throw new Error(`it has a key outside ${REGISTRY_PREFIX}`);
  const { data, error } = originSchema.safeParse(JSON.parse(origin));
  if (error) throw new Error(`it has no valid field ${['origin', ...(error.issues[0]?.path ?? [])].join('.')}`);
  return { origin: data, entries: new Map(entries.map(({ key, ...entry }) => [key, entry])) };
}
