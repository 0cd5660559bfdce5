// For tests that run go test and pytest.
import { chmodSync, cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { cliPath, createScratchDirectory, projectRoot } from './kubeling.ts';

/** Links this checkout into the node_modules of `directory`, as npm installs it. */
export function linkKubeling(directory: string): string {
  mkdirSync(join(directory, 'node_modules/.bin'), { recursive: true });
  symlinkSync(projectRoot, join(directory, 'node_modules/kubeling'));
  symlinkSync(cliPath, join(directory, 'node_modules/.bin/kubeling'));
  return directory;
}

/** Copies a directory of this checkout to a scratch directory. */
export function copyToScratch(path: string): string {
  const directory = createScratchDirectory();
  cpSync(join(projectRoot, path), directory, { recursive: true });
  return directory;
}

/** Returns `path` preceded by a directory whose `kubeling` is this shell script. */
export function prependKubelingScript(path: string, script = `exec '${cliPath}' "$@"`): string {
  const directory = createScratchDirectory({ kubeling: `#!/bin/sh\n${script}\n` });
  chmodSync(join(directory, 'kubeling'), 0o755);
  return [directory, path].join(delimiter);
}

/** Scripts for `prependKubelingScript`, each with the error that a client must report. */
export const INCOMPATIBLE_SERVERS: [name: string, script: string, expected: string][] = [
  ['has no serve command', 'exit 2', 'It needs kubeling 0.2 or later'],
  [
    'uses another protocol version',
    `sed -u 's/"protocolVersion": *1/"protocolVersion":2/' | '${cliPath}' "$@"`,
    'uses version 1. Upgrade kubeling.',
  ],
];
