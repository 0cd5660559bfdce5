// Checks every import under src/ against one table, and rejects cycles. docs/architecture.md explains the layers.
import { globSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { projectRoot } from './setup.ts';

const CLIENTS = ['config', 'etcd', 'kube', 'kubeconfig', 'pki', 'process', 'spec', 'yaml'];
const LIBRARY_IMPORTS = [...CLIENTS, 'admission', 'cluster', 'metrics', 'pool', 'provision', 'reset', 'webhook'];

/** The directories that each directory may import, besides itself and `support`. Each names only earlier rows. */
export const ALLOWED_IMPORTS: Record<string, string[]> = {
  support: [],
  spec: [],
  yaml: [],
  process: [],
  kube: ['yaml'],
  config: ['kube', 'yaml'],
  pki: ['spec'],
  artifacts: ['process', 'spec'],
  kubeconfig: ['kube', 'process', 'yaml'],
  etcd: ['kube'],
  snapshot: ['etcd', 'kube'],
  metrics: ['kube'],
  webhook: ['kube', 'spec'],
  simulator: ['kube', 'pki', 'spec'],
  admission: ['config', 'kube', 'kubeconfig', 'spec', 'webhook', 'yaml'],
  components: ['admission', 'config', 'spec', 'webhook'],
  runtime: ['artifacts', 'kube', 'kubeconfig', 'process', 'spec'],
  cluster: [...CLIENTS, 'artifacts', 'components', 'runtime'],
  reset: [...CLIENTS, 'cluster', 'components', 'snapshot'],
  provision: [...CLIENTS, 'artifacts', 'cluster', 'components', 'reset', 'runtime'],
  pool: [...CLIENTS, 'cluster', 'provision', 'reset'],
  library: [...LIBRARY_IMPORTS, 'components', 'simulator', 'snapshot'],
  server: ['library'],
  cli: ['library', 'server'],
  vitest: ['library'],
  // The library's entry point also re-exports the types and errors of its methods.
  'index.ts': ['library', ...LIBRARY_IMPORTS],
};

export interface SourceImport {
  from: string;
  to: string;
  isTypeOnly: boolean;
}

const RELATIVE_IMPORT = /(?:^(?:import|export) (type )?[^;'=]*?|\bimport\()'(\.[^']+\.ts)'/gm;

export const parseImports = (from: string, source: string): SourceImport[] =>
  [...source.matchAll(RELATIVE_IMPORT)].map(([, type, specifier]) => ({
    from,
    to: posix.join(posix.dirname(from), specifier),
    isTypeOnly: type !== undefined,
  }));

const getLayer = (path: string): string => path.split('/')[0];

function findLayerViolations(imports: SourceImport[], table: typeof ALLOWED_IMPORTS): string[] {
  const layers = Object.keys(table);
  const misordered = layers.flatMap((layer, index) =>
    table[layer]
      .filter((other) => !layers.slice(0, index).includes(other))
      .map((other) => `The table lets ${layer} import ${other}, which is not an earlier row.`),
  );
  const forbidden = imports
    .filter(({ from, to }) => ![getLayer(from), 'support', ...(table[getLayer(from)] ?? [])].includes(getLayer(to)))
    .map(({ from, to }) => `src/${from} must not import src/${to}.`);
  return [...misordered, ...forbidden];
}

function findCycles(imports: SourceImport[]): string[] {
  const importsByFile = Map.groupBy(
    imports.filter(({ isTypeOnly }) => !isTypeOnly),
    ({ from }) => from,
  );
  const visited = new Set<string>();
  const visit = (file: string, stack: string[]): string[] => {
    if (stack.includes(file)) return [`Import cycle: ${[...stack.slice(stack.indexOf(file)), file].join(' -> ')}`];
    if (visited.has(file)) return [];
    visited.add(file);
    return (importsByFile.get(file) ?? []).flatMap(({ to }) => visit(to, [...stack, file]));
  };
  return [...importsByFile.keys()].flatMap((file) => visit(file, []));
}

export const findImportProblems = (imports: SourceImport[], table = ALLOWED_IMPORTS): string[] => [
  ...findLayerViolations(imports, table),
  ...findCycles(imports),
];

if (import.meta.main) {
  process.chdir(`${projectRoot}/src`);
  const files = globSync('**/*.ts', { exclude: ['**/*.test.ts'] }).map((file) => file.replaceAll('\\', '/'));
  const problems = findImportProblems(files.flatMap((file) => parseImports(file, readFileSync(file, 'utf8'))));
  for (const problem of problems) console.error(problem);
  process.exitCode = problems.length ? 1 : 0;
}
