import { appendFileSync, mkdtempDisposableSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { appendJournalEntry, readJournal } from './journal.ts';

test('the journal keeps its newest entries in two files, and skips an incomplete one', () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'kubeling-journal-'));
  for (let number = 1; number <= 700; number++) {
    if (number === 700) appendFileSync(join(directory.path, 'journal.jsonl'), '\n{"time":1,"ty');
    appendJournalEntry(directory.path, { type: 'node-failure', subject: String(number).padStart(1000) });
  }
  const numbers = readJournal(directory.path).map(({ subject }) => Number(subject));
  expect(readdirSync(directory.path)).toHaveLength(2);
  expect(numbers.length).toBeLessThan(500);
  expect(numbers).toEqual(numbers.map((_, index) => 701 - numbers.length + index));
  expect(readJournal(directory.path, Date.now() + 1000)).toEqual([]);
});
