import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { join as shellJoin } from 'shlex';
import { logIgnoredError } from '../support/debug.ts';
import { KubelingError } from '../support/errors.ts';
import { computeMergeChanges, computeRemoveChanges, findConflictingOwner } from './entry.ts';
import { assertFileWritable, changeKubeconfigFile, readKubeconfigFile } from './file.ts';
import type { Kubeconfig } from './format.ts';
import { listKubeconfigPaths } from './loading-rules.ts';
import type { ClusterAccess } from './render.ts';
import { KubeconfigText } from './text.ts';

/** Returns the file that kubectl would write: `explicit`, else the first existing file of KUBECONFIG, else its last. */
export function chooseKubeconfig(explicit?: string): string {
  if (explicit) return resolve(explicit);
  return listKubeconfigPaths().reduce((chosen, file) => (existsSync(chosen) ? chosen : file));
}

/** Also throws if a merge would fail because the file does not parse or cannot be written. */
export async function readCurrentContext(file: string): Promise<string | undefined> {
  assertFileWritable(file);
  const current = new KubeconfigText(await readKubeconfigFile(file), file).config['current-context'];
  return current ? String(current) : undefined;
}

/** Adds a cluster, a user and a context of one name. It never replaces the entry of another cluster. */
export function mergeEntry(
  file: string,
  access: ClusterAccess,
  { makeCurrent }: { makeCurrent: boolean },
): Promise<void> {
  return changeKubeconfigFile(file, (text) => {
    const kubeconfig = new KubeconfigText(text, file);
    if (makeCurrent) rejectConflict(kubeconfig.config, file, access);
    // An update of the port or certificates must not fail a start, so it skips an entry with another owner.
    else if (findConflictingOwner(kubeconfig.config, access)) return text;
    return kubeconfig.applyChanges(computeMergeChanges(kubeconfig.config, access, makeCurrent));
  });
}

/** Throws if a new entry in `file` would shadow another cluster's entry in another file of KUBECONFIG. */
export async function rejectShadowing(file: string, access: ClusterAccess): Promise<void> {
  const paths = listKubeconfigPaths();
  if (!paths.includes(file)) return;
  for (const path of paths.filter((other) => other !== file)) {
    const text = await readKubeconfigFile(path).catch(logIgnoredError(`read ${path}`));
    if (text?.includes(access.name)) rejectConflict(new KubeconfigText(text, path).config, path, access);
  }
}

function rejectConflict(config: Kubeconfig, file: string, access: ClusterAccess): void {
  const owner = findConflictingOwner(config, access);
  if (!owner) return;
  const removeCommand = shellJoin(['kubectl', '--kubeconfig', file, 'config', 'delete-cluster', access.name]);
  throw new KubelingError(
    `The entry ${access.name} in the kubeconfig ${file} belongs to another cluster ${owner}.\n` +
      `Choose another --name or --kubeconfig. If that cluster no longer exists, run: ${removeCommand}`,
  );
}

export interface MergedEntry {
  /** The file that it was merged into. The current files of KUBECONFIG are searched too. */
  file?: string;
  /** The cluster's CA certificate. If set, an entry with another CA is kept. */
  ca?: string;
}

/** Removes the entries that `mergeEntry` added. If the context is current, the previous one is restored. */
export async function removeEntry(name: string, { file: merged, ca }: MergedEntry): Promise<void> {
  for (const file of new Set([...(merged ? [merged] : []), ...listKubeconfigPaths()])) {
    // A file that never had the entry must not fail the removal, even if it is locked, unreadable or invalid.
    const text = await readKubeconfigFile(file).catch((error) =>
      file === merged ? Promise.reject(error) : logIgnoredError(`read ${file}`)(error),
    );
    if (!text?.includes(name)) continue;
    await changeKubeconfigFile(file, (latest) => {
      const kubeconfig = new KubeconfigText(latest, file);
      return kubeconfig.applyChanges(computeRemoveChanges(kubeconfig.config, name, ca));
    });
  }
}
