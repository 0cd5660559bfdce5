import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa, type Options } from 'execa';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));
export const cliPath = join(projectRoot, 'bin/kubeling.js');

/** The settings that select the runtime under test. Spread them into every config. */
export const runtimeConfig = JSON.parse(process.env.KUBELING_TEST_CONFIG ?? '{"runtime":"binary"}');

/** Other runs may share the engine or the host. */
export const createUniqueName = () => `test-${randomBytes(4).toString('hex')}`;

/** Runs the built command line. It rejects on failure unless `reject: false` is given. */
export const kubeling = (args: string[], options: Options = {}) => execa(process.execPath, [cliPath, ...args], options);

/** Runs real kubectl against a cluster, and returns its output. */
export const kubectl = async (cluster: { name: string }, args: string[], options: Options = {}) =>
  (await kubeling(['kubectl', '--name', cluster.name, '--', ...args], options)).stdout as string;

/** A new directory that is removed after the test file, holding these files. Objects are written as JSON. */
export function createScratchDirectory(files: Record<string, unknown> = {}): string {
  const directory = mkdtempSync(join(String(process.env.KUBELING_TEST_SCRATCH), 'scratch-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return directory;
}

/** The path of a config file with these settings, for the runtime under test. */
export const writeConfigFile = (config: object = {}) =>
  join(createScratchDirectory({ 'cluster.yaml': { ...runtimeConfig, ...config } }), 'cluster.yaml');
