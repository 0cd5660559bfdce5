import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { startTrace } from '../support/debug.ts';
import { KubelingError } from '../support/errors.ts';
import { chooseVersion, filterPrograms, findLatestVersion, PROGRAMS, type Release } from './catalog.ts';
import type { RemoteSource } from './source.ts';
import { withStagingDirectory } from './staging.ts';

const getPackageName = (name: string) => PROGRAMS.get(name)?.condaPackage ?? name;

export const condaSource: RemoteSource = {
  title: 'conda-forge',

  getDownloadName: ({ name, version }) => `${getPackageName(name)} ${version}`,

  async fetch(release, directory, { signal, onProgress }) {
    const condaPackage = getPackageName(release.name);
    const topic = condaSource.getDownloadName(release);
    onProgress?.(topic, 'looking on conda-forge');
    const version = await resolveVersion(release, directory, signal);

    onProgress?.(topic, `fetching ${version} from conda-forge`);
    const prefix = join(directory, 'env');
    // These are self-contained Go programs, so they need none of the packages that they declare.
    await runMicromamba(
      ['create', '--yes', '--no-deps', '--prefix', prefix, `${condaPackage}==${version}`],
      directory,
      signal,
    );
    const names = filterPrograms((program) => program.condaPackage === condaPackage);
    return names.map((name) => ({ name, version, file: join(prefix, 'bin', name) }));
  },

  check: (release, options) =>
    withStagingDirectory(condaSource.getDownloadName(release), options, (directory) =>
      resolveVersion(release, directory, options.signal),
    ),

  async findLatestPatch(minor, options) {
    const condaPackage = getPackageName('kube-apiserver');
    const versions = await withStagingDirectory(`Kubernetes ${minor}`, options, (directory) =>
      listVersions(condaPackage, directory, options.signal),
    );
    const newest = findLatestVersion(minor, versions);
    if (!newest) throw createMissingVersionError(condaPackage, minor, versions);
    return newest;
  },
};

const createMissingVersionError = (condaPackage: string, version: string, versions: string[]) =>
  new KubelingError(`It has no ${condaPackage} ${version}. It has: ${versions.join(', ') || 'none for this machine'}.`);

async function resolveVersion(release: Release, directory: string, signal: AbortSignal): Promise<string> {
  const versions = await listVersions(getPackageName(release.name), directory, signal);
  const version = chooseVersion(release, versions);
  if (!version) throw createMissingVersionError(getPackageName(release.name), release.version, versions);
  return version;
}

async function listVersions(condaPackage: string, directory: string, signal: AbortSignal): Promise<string[]> {
  const output = JSON.parse(await runMicromamba(['search', '--json', condaPackage], directory, signal));
  const builds: { version: string }[] = output.result.pkgs;
  return [...new Set(builds.map(({ version }) => version))];
}

function findUserSettings(variable: string, fileName: string): string | undefined {
  const defaultPath = join(homedir(), fileName);
  return process.env[variable] || (existsSync(defaultPath) ? defaultPath : undefined);
}

/** Runs micromamba with all of its output confined to `directory`. The user's proxy and mirror settings still apply. */
async function runMicromamba(args: string[], directory: string, signal: AbortSignal): Promise<string> {
  const finishTrace = startTrace(`run micromamba ${args.join(' ')}`);
  const result = await execa('micromamba', [...args, '--override-channels', '--channel', 'conda-forge'], {
    env: {
      HOME: directory,
      XDG_CACHE_HOME: join(directory, 'cache'),
      MAMBA_ROOT_PREFIX: join(directory, 'root'),
      CONDA_PKGS_DIRS: join(directory, 'packages'),
      CONDARC: findUserSettings('CONDARC', '.condarc'),
      MAMBARC: findUserSettings('MAMBARC', '.mambarc'),
    },
    stdin: 'ignore',
    reject: false,
    cancelSignal: signal,
    killSignal: 'SIGKILL',
  });
  finishTrace(`exit code ${result.exitCode}`);
  signal.throwIfAborted();
  if (!result.failed) return result.stdout;
  const lastLines = (result.stderr.trim() || extractLoggedErrors(result.stdout)).split('\n').slice(-4).join('\n');
  throw new KubelingError(`micromamba ${args[0]} failed: ${lastLines || result.shortMessage}`);
}

/** With --json, errors are entries of the log in the JSON output. */
const extractLoggedErrors = (output: string) =>
  [...output.matchAll(/"level": "(?:error|critical)",[\s\S]*?"message": "(.*)"/g)]
    .map(([, message]) => message)
    .join('\n');
