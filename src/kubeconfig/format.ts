export interface ClusterEntry {
  name: string;
  cluster?: Record<string, string | undefined>;
}

export interface UserEntry {
  name: string;
  user?: Record<string, string | undefined>;
}

export interface ContextEntry {
  name: string;
  context?: {
    cluster?: string;
    user?: string;
    extensions?: { name: string; extension?: Record<string, string | undefined> }[] | null;
  };
}

/** The parts of a kubeconfig that kubeling reads. kubectl writes an empty list as null. */
export interface Kubeconfig {
  clusters?: ClusterEntry[] | null;
  contexts?: ContextEntry[] | null;
  users?: UserEntry[] | null;
  'current-context'?: string | null;
}

export const KUBECONFIG_LISTS = ['clusters', 'contexts', 'users'] as const;

export const findEntryByName = <T extends { name: string }>(
  entries: T[] | null | undefined,
  name: unknown,
): T | undefined => entries?.find((entry) => entry?.name === name);
