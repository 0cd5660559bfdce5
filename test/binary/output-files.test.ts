import { spawnSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { readStateFile } from '../../src/snapshot/file.ts';
import { cliPath, createScratchDirectory, kubeling } from '../support/kubeling.ts';

const LINE_BYTES = 100;
const ROTATION_COUNT = 2;
/** Each time its trigger file appears, prints numbered lines without a pause until its log is rotated. */
const LOG_WRITER = `
  const fs = require('node:fs');
  let index = 0;
  setInterval(() => {
    if (!fs.existsSync(process.argv[2])) return;
    fs.rmSync(process.argv[2]);
    for (let previousSize = 0, size = 0; size >= previousSize; [previousSize, size] = [size, fs.fstatSync(1).size]) {
      fs.writeSync(1, String(index++).padEnd(${LINE_BYTES - 1}) + '\\n');
    }
    fs.writeSync(1, 'idle\\n');
  }, 20);
  fs.writeSync(1, 'idle\\n');`;

let cluster: Cluster;
let triggerFile: string;
beforeAll(async () => {
  const directory = createScratchDirectory({ 'writer.cjs': LOG_WRITER });
  triggerFile = join(directory, 'trigger');
  const writer = { binary: process.execPath, args: [join(directory, 'writer.cjs'), triggerFile] };
  cluster = await createCluster({ name: 'output', components: { writer } });
});
afterAll(() => cluster?.delete());

describe('snapshot save', () => {
  const getSaveArgs = (file: string) => ['snapshot', 'save', file, '--name', 'output'];

  test('rejects a FIFO and leaves it unchanged', async () => {
    const file = join(createScratchDirectory(), 'fifo');
    await execa('mkfifo', [file]);
    const result = await kubeling(getSaveArgs(file), { reject: false });
    expect(lstatSync(file).isFIFO()).toBe(true);
    expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`${file}: it is not a regular file`) });
  });

  test('writes the target of a dangling symlink and keeps the link', async () => {
    const directory = createScratchDirectory();
    symlinkSync('second', join(directory, 'first'));
    symlinkSync('target', join(directory, 'second'));
    await kubeling(getSaveArgs(join(directory, 'first')));
    expect(lstatSync(join(directory, 'first')).isSymbolicLink()).toBe(true);
    expect(lstatSync(join(directory, 'target')).mode).toBe(0o100600);
    expect((await readStateFile(join(directory, 'first'), '')).entries.size).toBeGreaterThan(0);
  });

  test('leaves no temporary file after SIGKILL', async () => {
    const directory = createScratchDirectory({ 'a.snapshot': 'previous' });
    const preload = `
      const fs = require('node:fs');
      const { renameSync } = fs;
      fs.renameSync = (from, to) => to.endsWith('a.snapshot') ? process.kill(0, 'SIGKILL') : renameSync(from, to);`;
    const preloadFile = join(createScratchDirectory({ 'preload.cjs': preload }), 'preload.cjs');
    const args = ['--require', preloadFile, cliPath, ...getSaveArgs(join(directory, 'a.snapshot'))];
    // `detached` gives the command its own process group, which the preload script kills.
    expect((await execa(process.execPath, args, { detached: true, reject: false })).signal).toBe('SIGKILL');
    await vi.waitFor(() => expect(readdirSync(directory)).toEqual(['a.snapshot']), { timeout: 10_000 });
    expect(readFileSync(join(directory, 'a.snapshot'), 'utf8')).toBe('previous');
  });

  test('removes the temporary file that a power failure left, but not that of a running save', async () => {
    const exitedPid = spawnSync('true').pid;
    const [stale, active] = [exitedPid, process.pid].map((pid) => `a.snapshot.kubeling-${pid}.tmp`);
    const directory = createScratchDirectory({ [stale]: '', [active]: '' });
    await kubeling(getSaveArgs(join(directory, 'a.snapshot')));
    expect(readdirSync(directory)).toEqual(['a.snapshot', active]);
  });

  test('keeps the previous file after a partial write', async () => {
    const directory = createScratchDirectory({ 'a.snapshot': 'previous' });
    const file = join(directory, 'a.snapshot');
    const args = ['--fsize=4096', process.execPath, cliPath, ...getSaveArgs(file)];
    const result = await execa('prlimit', args, { reject: false });
    expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`Cannot write ${file}`) });
    expect(readdirSync(directory)).toEqual(['a.snapshot']);
    expect(readFileSync(file, 'utf8')).toBe('previous');
  });
});

test('log rotation loses no line and repeats none', async () => {
  const follower = kubeling(['logs', 'writer', '--name', 'output', '--follow'], { buffer: false, reject: false });
  const gaps = [];
  let idleCount = 0;
  let expectedIndex = 0;
  for await (const line of createInterface({ input: follower.stdout })) {
    if (line === 'idle') {
      if (idleCount++ === ROTATION_COUNT) break;
      writeFileSync(triggerFile, '');
      continue;
    }
    if (Number(line) !== expectedIndex) gaps.push({ expectedIndex, line });
    expectedIndex = Number(line) + 1;
  }
  follower.kill();
  expect(gaps).toEqual([]);
  expect(idleCount).toBe(ROTATION_COUNT + 1);
});

test('a component is resumed if its log rotation is killed', async () => {
  const { pid } = (await cluster.components()).find(({ name }) => name === 'writer') as { pid: number };
  const source = `
    import { readFileSync, writeSync } from 'node:fs';
    import { getProcessIdentity } from '${new URL('../../src/process/identity.ts', import.meta.url)}';
    import { runWhileSuspended } from '${new URL('../../src/runtime/binary/suspend.ts', import.meta.url)}';
    await runWhileSuspended(() => [getProcessIdentity(${pid})], () => {
      writeSync(1, readFileSync('/proc/${pid}/status'));
      process.kill(0, 'SIGKILL');
    });`;
  const rotation = await execa(process.execPath, ['--input-type=module', '-e', source], {
    detached: true,
    reject: false,
  });
  expect(rotation).toMatchObject({ signal: 'SIGKILL', stdout: expect.stringContaining('T (stopped)') });
  await vi.waitFor(() => expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/State:\s+[RS]/), {
    timeout: 10_000,
  });
});
