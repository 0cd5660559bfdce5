import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { startDaemon } from '../../process/helper-process.ts';
import { resolveDistFile } from '../../support/files.ts';
import { getPoolLogPath } from './log.ts';

/**
 * Reads the program that deletes a cluster, and returns a function that runs it and returns whether it succeeded. The
 * bytes in memory cost no parsing, and still work after kubeling was rebuilt, upgraded or uninstalled.
 */
export function loadRemover(): (name: string) => Promise<boolean> {
  const path = resolveDistFile('remover.mjs');
  const program = readFileSync(path);
  return async (name) => {
    const child = startDaemon({
      name: 'remover.mjs',
      args: ['--input-type=module', '-', name],
      // A program on stdin resolves packages from its working directory. The kubernetes runtime needs one.
      cwd: existsSync(path) ? dirname(path) : undefined,
      logFile: existsSync(getPoolLogPath()) ? getPoolLogPath() : undefined,
      pipes: true,
    });
    child.stdin.end(program);
    const [code] = await once(child, 'exit');
    return code === 0;
  };
}
