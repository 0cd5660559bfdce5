// Installs Go, Python and their linters from conda-forge into the test cache. As a program, it does only that.
import { hash } from 'node:crypto';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { installCondaPackages } from '../test/support/conda.ts';
import { projectRoot, testCacheDirectory } from './setup.ts';

/** mypy has its own prefix, so that its build does not select the version of Python that runs the tests. */
const PACKAGES = {
  go: ['go-nocgo>=1.26', 'golangci-lint>=2.12'],
  python: ['python>=3.15', 'pytest>=9.1', 'pytest-xdist>=3.8', 'ruff>=0.16', 'flit-core', 'pip'],
  mypy: ['mypy>=2.3', 'pytest>=9.1'],
};

/** Returns the environment variables with which the programs of one prefix run, offline. */
export async function installClientTools(name: keyof typeof PACKAGES): Promise<Record<string, string>> {
  const specs = PACKAGES[name];
  const prefixName = `${name}-${hash('sha256', specs.join(' ')).slice(0, 8)}`;
  const getCachePath = (tool: string) => join(testCacheDirectory, 'tool-caches', tool);
  return {
    PATH: [await installCondaPackages(prefixName, specs, testCacheDirectory), process.env.PATH].join(delimiter),
    GOROOT: '',
    GOTOOLCHAIN: 'local',
    GOPROXY: 'off',
    GOWORK: 'off',
    // golangci-lint runs vet.
    GOFLAGS: '-vet=off -buildvcs=false',
    CGO_ENABLED: '0',
    GOCACHE: getCachePath('go'),
    GOLANGCI_LINT_CACHE: getCachePath('golangci-lint'),
    MYPY_CACHE_DIR: getCachePath('mypy'),
    RUFF_NO_CACHE: 'true',
  };
}

/** Installs the pytest plugin into `directory`, and returns the environment in which pytest loads it. */
export async function installPytestPlugin(directory: string): Promise<Record<string, string>> {
  const env = await installClientTools('python');
  const flags = ['--no-index', '--no-deps', '--no-build-isolation', '--no-cache-dir', '--target', directory];
  await execa('python', ['-m', 'pip', 'install', ...flags, join(projectRoot, 'clients/python')], { env });
  return { ...env, PYTHONPATH: directory, PYTEST_ADDOPTS: '-p no:cacheprovider' };
}

if (import.meta.main) for (const name of ['go', 'python', 'mypy'] as const) await installClientTools(name);
