import {
  appendFileSync,
  copyFileSync,
  createReadStream,
  existsSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessIdentity } from '../../process/identity.ts';
import type { LogStreamOptions } from '../../spec/runtime.ts';
import { KubelingError } from '../../support/errors.ts';
import { MIB } from '../../support/units.ts';
import { sleepUnlessAborted } from '../../support/wait.ts';
import { runWhileSuspended } from './suspend.ts';

export const MAX_LOG_BYTES = 10 * MIB;
/** A rotation that is unfinished after this time was interrupted. */
const ROTATION_TIMEOUT_MS = 5000;
const MTIME_RESOLUTION_MS = 2000;

export const getLogPath = (componentDirectory: string): string => join(componentDirectory, 'output.log');

const getRotatedPath = (file: string) => `${file}.1`;
const getFileSize = (file: string) => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

/** A sequence lock between rotation and readers. The file's size is the sequence number, odd during a rotation. */
const getSequencePath = (file: string) => `${file}.sequence`;

const readFromOffset = async (file: string, start = 0) =>
  getFileSize(file) > start ? buffer(createReadStream(file, { start, highWaterMark: MIB })) : Buffer.alloc(0);

/**
 * Rotates a log that exceeds MAX_LOG_BYTES. Its writers keep it open for appending, so it is copied and truncated, not
 * renamed. They are suspended from the copy of the last bytes until the truncation, so that no write falls in between.
 */
export async function trimLog(file: string, listWriters: () => ProcessIdentity[]): Promise<void> {
  if (getFileSize(file) <= MAX_LOG_BYTES) return;
  const [copyPath, sequencePath] = [`${file}.tmp`, getSequencePath(file)];
  try {
    copyFileSync(file, copyPath);
    appendFileSync(sequencePath, '');
    await runWhileSuspended(listWriters, async () => {
      appendFileSync(copyPath, await readFromOffset(file, getFileSize(copyPath)));
      const sequence = getFileSize(sequencePath) | 1;
      truncateSync(sequencePath, sequence);
      renameSync(copyPath, getRotatedPath(file));
      truncateSync(file);
      truncateSync(sequencePath, sequence + 1);
    });
  } finally {
    rmSync(copyPath, { force: true });
  }
}

/** Repeats `readParts` until no rotation overlaps it. */
async function readBetweenRotations(
  file: string,
  readParts: (rotationCount: number) => Promise<[Buffer, Buffer]>,
): Promise<{ rotationCount: number; older: Buffer; newer: Buffer }> {
  for (; ; await sleep(1)) {
    const { size: sequence = 0, mtimeMs = 0 } = statSync(getSequencePath(file), { throwIfNoEntry: false }) ?? {};
    if (sequence % 2 === 1 && Math.abs(Date.now() - mtimeMs) < ROTATION_TIMEOUT_MS) continue;
    const rotationCount = Math.floor(sequence / 2);
    const [older, newer] = await readParts(rotationCount);
    if (getFileSize(getSequencePath(file)) === sequence) return { rotationCount, older, newer };
  }
}

export async function* readLog(
  file: string,
  { follow, tail, sinceTime = 0, signal }: LogStreamOptions,
): AsyncGenerator<Buffer> {
  const readRotated = (path: string) =>
    (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) < sinceTime - MTIME_RESOLUTION_MS
      ? Buffer.alloc(0)
      : readFromOffset(path);
  const initial = await readBetweenRotations(file, () =>
    Promise.all([readRotated(getRotatedPath(file)), readFromOffset(file)]),
  );
  yield takeLastLines(Buffer.concat([initial.older, initial.newer]), tail);
  let position = { rotationCount: initial.rotationCount, offset: initial.newer.length };
  while (follow && !signal?.aborted && existsSync(file)) {
    const { rotationCount, older, newer } = await readBetweenRotations(file, (count) =>
      count === position.rotationCount
        ? Promise.all([Buffer.alloc(0), readFromOffset(file, position.offset)])
        : Promise.all([readFromOffset(getRotatedPath(file), position.offset), readFromOffset(file)]),
    );
    if (rotationCount > position.rotationCount + 1) {
      throw new KubelingError(
        `${file} was rotated more than once since the last read, so unread lines were discarded. Redirect the output to a file.`,
      );
    }
    position = {
      rotationCount,
      offset: (rotationCount === position.rotationCount ? position.offset : 0) + newer.length,
    };
    if (older.length + newer.length > 0) yield Buffer.concat([older, newer]);
    await sleepUnlessAborted(100, signal);
  }
}

function takeLastLines(text: Buffer, count: number | undefined): Buffer {
  if (count === undefined) return text;
  let start = text.length;
  for (let line = 0; line < count && start > 0; line++) start = start < 2 ? 0 : text.lastIndexOf('\n', start - 2) + 1;
  return text.subarray(start);
}
