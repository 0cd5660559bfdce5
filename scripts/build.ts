// Compiles src/ into dist/. Entry points share lazily loaded chunks; each standalone program is a single file.
import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type InputOptions, type OutputOptions, type Plugin } from 'rolldown';
import manifest from '../package.json' with { type: 'json' };
import { NODE_MAJOR_VERSION } from '../src/support/node-version.ts';
import { createChunkGroup } from './chunk-groups.ts';
import { generateKubernetesTypes, MODELS_DIRECTORY } from './kubernetes-types.ts';
import { loadBuiltinsLazily } from './lazy-builtins.ts';
import { collectLicenses } from './licenses.ts';
import { projectRoot } from './setup.ts';

process.chdir(projectRoot);

const ENTRY_POINTS = {
  cli: 'src/cli/main.ts',
  index: 'src/index.ts',
  vitest: 'src/vitest/index.ts',
  'vitest-plugin': 'src/vitest/plugin.ts',
  'pool-daemon': 'src/pool/daemon/main.ts',
  reaper: 'src/process/reaper-main.ts',
  'vitest-setup': 'src/vitest/setup.ts',
  forwarder: 'src/runtime/kubernetes/forwarder.ts',
};

/** These run without node_modules: in a container, or from memory after kubeling was uninstalled. */
const STANDALONE_PROGRAMS = {
  simulator: 'src/simulator/main.ts',
  admission: 'src/admission/main.ts',
  'log-trimmer': 'src/runtime/binary/log-trimmer.ts',
  remover: 'src/pool/daemon/remover-main.ts',
};

/**
 * A dependency with a version range is loaded from node_modules. One with an exact version is bundled, because loading
 * it file by file delays start-up (docs/architecture.md); the exact version keeps `npm audit` accurate.
 */
const EXTERNAL_PACKAGES = Object.entries(manifest.dependencies)
  .filter(([, version]) => version.startsWith('^'))
  .map(([name]) => name);

/** Modules that dockerode imports eagerly for SSH, BuildKit and CA files. Each exports one function. */
const DEFERRED_MODULES: Record<string, string> = {
  './ssh': 'docker-modem/lib/ssh.js',
  './session': 'dockerode/lib/session.js',
  'split-ca': 'split-ca',
};

/** Leaves those modules in node_modules, and loads each on its first call. */
const deferDockerodeImports: Plugin = {
  name: 'defer-dockerode-imports',
  resolveId: {
    filter: { id: /^(\.\/(ssh|session|buildkit)|split-ca|docker(ode|-modem)\/lib\/.*)$/ },
    handler(path, importer = '') {
      if (importer.startsWith('\0deferred:')) return { id: path, external: true };
      if (!/node_modules[\\/](dockerode|docker-modem)[\\/]/.test(importer)) return undefined;
      if (path === './buildkit') return { id: 'dockerode/lib/buildkit.js', external: true };
      return `\0deferred:${path}`;
    },
  },
  load: {
    filter: { id: /^\0deferred:/ },
    handler: (id) =>
      `module.exports = (...args) => require(${JSON.stringify(DEFERRED_MODULES[id.split(':')[1] as string])})(...args);`,
  },
};

/** Returns the paths of the bundled files. */
async function bundle(input: InputOptions, output: OutputOptions): Promise<string[]> {
  const { output: files } = await build({
    ...input,
    platform: 'node',
    tsconfig: false,
    plugins: [deferDockerodeImports, loadBuiltinsLazily],
    resolve: { alias: { 'string-width': join(projectRoot, 'scripts/ascii-string-width.ts') } },
    transform: {
      target: `node${NODE_MAJOR_VERSION}`,
      define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
    },
    output: { dir: 'dist', minify: { compress: false, mangle: false }, comments: false, ...output },
  });
  return files.flatMap((file) => (file.type === 'chunk' ? file.moduleIds : []));
}

mkdirSync('dist/types', { recursive: true });
for (const file of readdirSync('dist')) if (file !== 'types') rmSync(join('dist', file));
const external = ['vitest', ...EXTERNAL_PACKAGES].map((name) => new RegExp(`^${RegExp.escape(name)}(/|$)`));
const bundledFiles = await Promise.all([
  bundle(
    { input: ENTRY_POINTS, external, preserveEntrySignatures: 'allow-extension' },
    { codeSplitting: { groups: [createChunkGroup()] } },
  ),
  ...Object.entries(STANDALONE_PROGRAMS).map(([name, input]) =>
    bundle({ input }, { entryFileNames: `${name}.mjs`, codeSplitting: false }),
  ),
]);
copyFileSync('src/node/node.sh', 'dist/node.sh');
writeFileSync('dist/types/kubernetes.d.ts', generateKubernetesTypes());
writeFileSync('dist/LICENSES.txt', collectLicenses([...bundledFiles.flat(), MODELS_DIRECTORY]));
