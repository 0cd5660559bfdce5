// Left alone, the bundler makes one chunk for each set of importers, so a command loads 70 files of a few lines each.
// Resolving and linking a file takes half a millisecond.
import { relative, resolve } from 'node:path';
import type { ChunkingContext, CodeSplittingGroup } from 'rolldown';

/** Modules in src/ that are loaded together, on the paths whose start-up time is measured. */
const LOAD_GROUPS = {
  base: ['cli/parser.ts'],
  pool: ['pool/orphans.ts'],
  settings: ['library/settings.ts', 'cli/flag-config.ts'],
  lease: ['library/run.ts'],
  open: ['cluster/open.ts', 'runtime/binary/runtime.ts'],
  reset: ['library/reset.ts', 'reset/restore.ts'],
  create: ['provision/create.ts'],
  delete: ['provision/delete.ts', 'kubeconfig/user-config.ts'],
};

/** Every command loads these, so each is one chunk. */
const COMMON_GROUPS = ['base', 'pool'];

function listStaticImports(roots: string[], context: ChunkingContext): Set<string> {
  const modules = new Set(roots.map((root) => resolve('src', root)));
  for (const id of modules) for (const imported of context.getModuleInfo(id)?.importedIds ?? []) modules.add(imported);
  return modules;
}

/** Puts modules in one chunk if the same load groups need them. */
export function createChunkGroup(): CodeSplittingGroup {
  const modulesByGroup = new Map<string, Set<string>>();
  return {
    debugName: 'load groups',
    // Not the packages: the import graph does not show which of their modules are removed as unused.
    test: (id) => /^src[\\/](?!cli[\\/])/.test(relative('.', id)),
    includeDependenciesRecursively: false,
    name(id, context) {
      const names = Object.entries(LOAD_GROUPS)
        .filter(([name, roots]) =>
          modulesByGroup.getOrInsertComputed(name, () => listStaticImports(roots, context)).has(id),
        )
        .map(([name]) => name);
      return COMMON_GROUPS.find((name) => names.includes(name)) ?? (names.join('-') || null);
    },
  };
}
