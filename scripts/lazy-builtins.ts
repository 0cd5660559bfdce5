import { isBuiltin } from 'node:module';
import type { Plugin } from 'rolldown';

/** An import declaration in a generated chunk: its default or namespace binding, its named bindings and its module. */
const IMPORT_DECLARATION = /^import (?:\* as )?([\w$]+)?,? ?(\{[^{}]*\})? ?from "([\w:/]+)";$/gm;

function rewriteImport(declaration: string, binding?: string, namedBindings?: string, specifier = ''): string {
  if (!isBuiltin(specifier)) return declaration;
  const patterns = [binding, namedBindings?.replaceAll(' as ', ': ')].filter(Boolean);
  return patterns.map((pattern) => `const ${pattern} = globalThis.process.getBuiltinModule("${specifier}");`).join('');
}

/**
 * Replaces the imports of Node's own modules with `process.getBuiltinModule`. An import reads every export, which loads
 * what Node would load on first use: importing `node:http` compiles its whole WebSocket and fetch implementation.
 */
export const loadBuiltinsLazily: Plugin = {
  name: 'load-builtins-lazily',
  renderChunk: (code) => code.replaceAll(IMPORT_DECLARATION, rewriteImport),
};
