import { hash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import type { Settings } from '../config/schema/cluster.ts';
import { buildSettingsKustomizations } from '../provision/manifests.ts';
import { getCacheDirectory } from '../support/directories.ts';
import { getErrorCode } from '../support/errors.ts';
import { resolveDistFile } from '../support/files.ts';
import { getSortedEntries, isRecord } from '../support/records.ts';
import { MIB } from '../support/units.ts';
import type { PoolKey } from './daemon/protocol.ts';

/** Larger files, such as binaries, are identified by their size and times. Smaller ones may be regenerated unchanged. */
const MAX_READ_BYTES = 4 * MIB;
/** Settings that name more files than this always get a new cluster. */
const MAX_FILES = 10_000;

/** The variables that choose binaries, images and where they run. */
const ENVIRONMENT_VARIABLES = [
  'KUBELING_BIN_DIR',
  'KUBEBUILDER_ASSETS',
  'KUBELING_MIRROR',
  'DOCKER_HOST',
  'DOCKER_CONTEXT',
  'DOCKER_CONFIG',
];

/** Flags that name what a component writes. */
const OUTPUT_FLAG = /log-(path|file)$/;

/** Computes the key of the clusters that may serve `settings`. `pool` isolates one group of leases from the others. */
export async function computePoolKey(settings: Settings, pool?: string): Promise<PoolKey> {
  const {
    name: _name,
    timeout: _timeout,
    kubeconfig: _kubeconfig,
    origins: _origins,
    ...significantSettings
  } = settings;
  const build = resolveDistFile('pool-daemon.js');
  const environment = ENVIRONMENT_VARIABLES.map((name) => process.env[name] || '');
  // Without a kubeVersion, KUBEBUILDER_ASSETS may select another one than the default.
  if (process.env.KUBEBUILDER_ASSETS && settings.origins.kubeVersion) environment.push('kubeVersion');
  const files = [...findAbsolutePaths(significantSettings), getDockerConfigPath()];
  const built = await buildSettingsKustomizations(settings);
  return {
    key: computeDigest(JSON.stringify([significantSettings, pool, environment, getCacheDirectory(), build], sortKeys)),
    // Every build and every install rewrites all of dist/.
    fingerprint: computeDigest(
      JSON.stringify([statSync(build).ctimeMs, describeFiles(files, getInputDirectories(settings)), built]),
    ),
  };
}

const computeDigest = (content: string | Buffer) => hash('sha256', content);

const sortKeys = (_key: string, value: unknown) =>
  isRecord(value) ? Object.fromEntries(getSortedEntries(value)) : value;

/** Returns every absolute path, also after the `=` of a flag, since arguments and variables may name files too. */
function findAbsolutePaths(value: unknown): string[] {
  if (typeof value === 'string') return [value.replace(/^-[-\w]+=/, '')].filter(isAbsolute);
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, inner]) => (OUTPUT_FLAG.test(key) ? [] : findAbsolutePaths(inner)));
}

/** Returns the paths that are read recursively. Any other path may be part of a URL, or an output directory. */
function getInputDirectories({ manifests, components }: Settings): string[] {
  const mounts = Object.values(components).flatMap((own) => own?.mounts ?? []);
  const binaries = [process.env.KUBELING_BIN_DIR, process.env.KUBEBUILDER_ASSETS].flatMap((path) =>
    path ? resolve(path) : [],
  );
  return [...manifests, ...mounts.filter(({ readOnly }) => readOnly).map(({ hostPath }) => hostPath), ...binaries];
}

/** No setting names this file, and its current context chooses the engine. */
const getDockerConfigPath = () => resolve(process.env.DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json');

function describeFiles(files: string[], directories: string[]): string[] {
  const queue = [...new Set([...files, ...directories])]
    .sort()
    .map((path) => ({ path, isRecursive: directories.includes(path) }));
  const visitedInodes = new Set<string>();
  const describe = (path: string, isRecursive: boolean): string => {
    const stat = statSync(path);
    const inode = `${stat.dev}:${stat.ino}`;
    if (stat.isFile()) {
      return stat.size > MAX_READ_BYTES ? `${inode}:${stat.size}:${stat.ctimeMs}` : computeDigest(readFileSync(path));
    }
    // Reading a pipe would consume its content.
    if (!stat.isDirectory()) return isRecursive ? randomUUID() : '';
    if (isRecursive && !visitedInodes.has(inode)) {
      visitedInodes.add(inode);
      for (const entry of readdirSync(path).sort()) queue.push({ path: join(path, entry), isRecursive });
    }
    return '';
  };
  const descriptions: string[] = [];
  for (const { path, isRecursive } of queue) {
    if (queue.length > MAX_FILES) return [randomUUID()];
    try {
      descriptions.push(path, describe(path, isRecursive));
    } catch (error) {
      descriptions.push(path, String(getErrorCode(error)));
    }
  }
  return descriptions;
}
