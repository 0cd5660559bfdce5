import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';

/** Returns the path of a program from conda-forge, such as `helm` of `kubernetes-helm`. It is installed once. */
export const installCondaTool = async (packageName: string, binary: string): Promise<string> =>
  join(await installCondaPackages(packageName, [packageName]), binary);

/** Installs packages together in the prefix `name` of the cache, unless it exists, and returns its bin directory. */
export async function installCondaPackages(
  name: string,
  specs: string[],
  cache = String(process.env.KUBELING_CACHE),
): Promise<string> {
  const tools = join(cache, 'test-tools');
  const installed = join(tools, name);
  if (!existsSync(installed)) {
    // A conda prefix cannot be moved, so each installer fills its own, and the first to finish links to it.
    mkdirSync(tools, { recursive: true });
    const directory = mkdtempSync(`${installed}-`);
    const prefix = join(directory, 'prefix');
    try {
      await execa(
        'micromamba',
        ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', ...specs],
        { stdin: 'ignore' },
      );
      symlinkSync(prefix, installed);
    } catch (error) {
      rmSync(directory, { recursive: true, force: true });
      if (!existsSync(installed)) throw error;
    }
  }
  return join(installed, 'bin');
}
