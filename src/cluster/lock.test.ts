import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { withClusterLock } from './lock.ts';

const home = mkdtempSync(join(tmpdir(), 'kubeling-lock-'));
const cluster = join(home, 'clusters', 'one');
afterAll(() => rmSync(home, { recursive: true }));

test('the lock is exclusive and reentrant', async () => {
  const events: string[] = [];
  const holdLock = () =>
    withClusterLock(cluster, async () => {
      events.push('in');
      await sleep(5);
      events.push(await withClusterLock(cluster, async (nested) => (nested ? 'out' : 'not nested')));
    });
  await Promise.all([holdLock(), holdLock(), holdLock()]);
  expect(events).toEqual(['in', 'out', 'in', 'out', 'in', 'out']);
});

test('a ticket whose pid was reused does not hold the lock', async () => {
  mkdirSync(join(home, 'locks'), { recursive: true });
  writeFileSync(join(home, 'locks', `one_${process.pid}_earlier-boot.1_00`), '');
  expect(await withClusterLock(cluster, async () => 'entered')).toBe('entered');
  expect(readdirSync(join(home, 'locks'))).toEqual([]);
});
