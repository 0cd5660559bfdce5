// client-go's rules for locating and merging kubeconfig files.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { UsageError } from '../support/errors.ts';
import { readKubeconfigFile } from './file.ts';
import { findEntryByName, type Kubeconfig } from './format.ts';
import { KubeconfigText } from './text.ts';

/** Returns the files that kubectl reads, in order of precedence. */
export function listKubeconfigPaths(): string[] {
  const paths = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return paths.length > 0 ? [...new Set(paths.map((path) => resolve(path)))] : [join(homedir(), '.kube', 'config')];
}

/** Parses one file. Relative paths in it are resolved against its directory. */
export function parseKubeconfig(text: string, path: string): Kubeconfig {
  const { config } = new KubeconfigText(text, path);
  const resolveFields = (entry: Record<string, unknown> | undefined, fields: string[]) => {
    for (const field of fields) {
      if (entry?.[field] && typeof entry[field] === 'string') entry[field] = resolve(dirname(path), entry[field]);
    }
  };
  for (const entry of config.clusters ?? []) resolveFields(entry?.cluster, ['certificate-authority']);
  for (const entry of config.users ?? []) {
    resolveFields(entry?.user, ['client-certificate', 'client-key', 'tokenFile']);
    const exec = entry?.user?.exec as { command?: string } | undefined;
    // A command without a path separator is searched on PATH.
    if (typeof exec?.command === 'string' && basename(exec.command) !== exec.command) resolveFields(exec, ['command']);
  }
  return config;
}

/** Reads `explicitPath`, which must exist, or else merges the listed files: the first to define a value wins. */
export async function readMergedKubeconfig(explicitPath?: string): Promise<Kubeconfig> {
  if (explicitPath && !existsSync(explicitPath)) {
    throw new UsageError(`Cannot read the kubeconfig ${explicitPath}: there is no such file. Check the path.`);
  }
  const paths = explicitPath ? [explicitPath] : listKubeconfigPaths();
  const configs = await Promise.all(paths.map(async (path) => parseKubeconfig(await readKubeconfigFile(path), path)));
  return {
    clusters: dropShadowedEntries(configs.flatMap(({ clusters }) => clusters ?? [])),
    contexts: dropShadowedEntries(configs.flatMap(({ contexts }) => contexts ?? [])),
    users: dropShadowedEntries(configs.flatMap(({ users }) => users ?? [])),
    'current-context': configs.map((config) => config['current-context']).find(Boolean),
  };
}

const dropShadowedEntries = <T extends { name: string }>(entries: T[]): T[] =>
  entries.filter((entry) => entry && findEntryByName(entries, entry.name) === entry);
