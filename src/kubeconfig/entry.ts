import { existsSync } from 'node:fs';
import { type ContextEntry, findEntryByName, type Kubeconfig } from './format.ts';
import { buildEntries, type ClusterAccess, toBase64 } from './render.ts';
import type { KubeconfigChanges } from './text.ts';

// Each kubeling context records the previously current context, in an extension that kubectl preserves.
const EXTENSION = 'kubeling';
const PREVIOUS = 'previous-context';
const DIRECTORY = 'cluster-directory';

const getPreviousContext = (entry: ContextEntry | undefined) =>
  findEntryByName(entry?.context?.extensions, EXTENSION)?.extension?.[PREVIOUS];

function setPreviousContext(entry: ContextEntry, previous: string): ContextEntry {
  const others = entry.context?.extensions?.filter(({ name }) => name !== EXTENSION) ?? [];
  const extensions = [...others, { name: EXTENSION, extension: { [PREVIOUS]: previous } }];
  return { ...entry, context: { ...entry.context, extensions } };
}

/** Points contexts whose previous context is `name` at `previous`, so that clusters can be deleted in any order. */
function relinkPreviousContexts(
  config: Kubeconfig,
  name: string,
  previous: string,
): Map<string, ContextEntry | undefined> {
  const followers = config.contexts?.filter((entry) => getPreviousContext(entry) === name) ?? [];
  return new Map(followers.map((entry) => [entry.name, setPreviousContext(entry, previous)]));
}

/** An entry with this name and another CA belongs to another cluster, such as one in another KUBELING_HOME. */
function belongsToOtherCluster(config: Kubeconfig, name: string, ca: string | undefined): boolean {
  const storedCa = findEntryByName(config.clusters, name)?.cluster?.['certificate-authority-data'];
  return ca !== undefined && storedCa !== undefined && storedCa !== toBase64(ca);
}

/** Returns a description of the other cluster that owns the entry `access.name`, or undefined if it may be replaced. */
export function findConflictingOwner(config: Kubeconfig, { name, ca, directory }: ClusterAccess): string | undefined {
  const cluster = findEntryByName(config.clusters, name)?.cluster;
  if (!cluster || cluster['certificate-authority-data'] === toBase64(ca)) return undefined;
  const { extensions } = cluster as NonNullable<ContextEntry['context']>;
  const ownerDirectory = findEntryByName(extensions, EXTENSION)?.extension?.[DIRECTORY];
  if (!ownerDirectory) return `at ${cluster.server}`;
  const isStale = ownerDirectory === directory || !existsSync(ownerDirectory);
  return isStale ? undefined : `at ${cluster.server}, stored in ${ownerDirectory}`;
}

export function computeMergeChanges(
  config: Kubeconfig,
  access: ClusterAccess,
  makeCurrent: boolean,
): KubeconfigChanges {
  const { name, directory } = access;
  const entries = buildEntries(access);
  const extensions = [{ name: EXTENSION, extension: { [DIRECTORY]: directory } }];
  const clusterEntry = { name, cluster: { ...entries.clusters.cluster, ...(directory && { extensions }) } };
  const changes = { clusters: new Map([[name, clusterEntry]]), users: new Map([[name, entries.users]]) };
  const existing = findEntryByName(config.contexts, name);
  // Merging the same cluster again preserves the user's changes to its context, such as a namespace.
  const context = existing && !belongsToOtherCluster(config, name, access.ca) ? existing : entries.contexts;
  const current = config['current-context'] ?? '';
  const earlier = getPreviousContext(existing) ?? '';
  if (!makeCurrent || current === name) {
    return context === existing
      ? changes
      : { ...changes, contexts: new Map([[name, setPreviousContext(context, earlier)]]) };
  }
  const contexts = relinkPreviousContexts(config, name, earlier).set(
    name,
    setPreviousContext(context, String(current)),
  );
  return { ...changes, contexts, currentContext: name };
}

export function computeRemoveChanges(config: Kubeconfig, name: string, ca: string | undefined): KubeconfigChanges {
  if (belongsToOtherCluster(config, name, ca)) return {};
  const recorded = getPreviousContext(findEntryByName(config.contexts, name)) ?? '';
  const isGone = recorded === name || (recorded.startsWith('kubeling-') && !findEntryByName(config.contexts, recorded));
  const previous = isGone ? '' : recorded;
  const removal = new Map([[name, undefined]]);
  return {
    clusters: removal,
    users: removal,
    contexts: relinkPreviousContexts(config, name, previous).set(name, undefined),
    currentContext: config['current-context'] === name ? previous : undefined,
  };
}
