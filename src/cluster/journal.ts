// A cluster's event log, read by other processes: a metrics recording and `kubeling run`.
import { appendFileSync, existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { logIgnoredError } from '../support/debug.ts';

/** At this size the journal is rotated. One previous file is kept. */
const MAX_BYTES = 256 * 1024;

const entrySchema = z.object({
  /** Unix time in milliseconds. */
  time: z.number(),
  type: z.enum(['reset', 'component-exit', 'node-failure', 'node-recovery']),
  /** The name of the component or node. */
  subject: z.optional(z.string()),
});

export type JournalEntry = z.infer<typeof entrySchema>;

const getJournalPath = (directory: string) => join(directory, 'journal.jsonl');

/** A failed write does not fail the operation that the entry describes. */
export function appendJournalEntry(directory: string, entry: Omit<JournalEntry, 'time'>): void {
  const path = getJournalPath(directory);
  try {
    // The newline comes first, so that an incomplete write damages only its own entry.
    appendFileSync(path, `\n${JSON.stringify({ time: Date.now(), ...entry })}`, { mode: 0o600 });
    if (statSync(path).size > MAX_BYTES) renameSync(path, `${path}.1`);
  } catch (error) {
    logIgnoredError(`Writing ${path}`)(error);
  }
}

function parseEntry(line: string): JournalEntry[] {
  try {
    return [entrySchema.parse(JSON.parse(line))];
  } catch (error) {
    logIgnoredError('Reading a journal entry')(error);
    return [];
  }
}

/** Returns the entries from `startTime` on, oldest first. */
export function readJournal(directory: string, startTime = 0): JournalEntry[] {
  const path = getJournalPath(directory);
  return [`${path}.1`, path]
    .filter((file) => existsSync(file))
    .flatMap((file) => readFileSync(file, 'utf8').split('\n').filter(Boolean))
    .flatMap(parseEntry)
    .filter(({ time }) => time >= startTime);
}
