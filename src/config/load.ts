import { isAbsolute, join } from 'node:path';
import { UsageError } from '../support/errors.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import { isRecord } from '../support/records.ts';
import { readUserFile } from '../support/user-file.ts';
import type { FieldPath } from '../yaml/document.ts';
import { resolvePlainScalar } from '../yaml/scalars.ts';
import { applyEnvtestPreset } from './envtest-preset.ts';
import { convertFlagsToSettings, resolveFlagPaths } from './extra-args.ts';
import { getValueAtPath } from './field-path.ts';
import { DOCUMENT_FIELDS, type Layer, MAX_FILE_BYTES, readFileLayer } from './layer.ts';
import { mergeLayers } from './merge.ts';
import { resolvePodRule } from './pod-rules.ts';
import { validateComponents, validateSettings } from './rules.ts';
import { type ClusterConfig, clusterSchema, type Settings } from './schema/cluster.ts';
import { withBaseDirectory } from './schema/path.ts';
import {
  createValidationError,
  formatFieldPath,
  formatIssue,
  MAX_ISSUES_SHOWN,
  type ValidationIssue,
  validateSchema,
} from './validation.ts';

const HOSTED_TIMEOUT_MS = 5 * 60_000;

type LocatedIssue = ValidationIssue & { layer?: Layer; getLine?(): number };

/**
 * Validates a config and the file that it names, and applies defaults. `sourceName` identifies the config in messages,
 * and its relative paths start from `directory`.
 */
export async function loadSettings(
  { config: file, ...options }: ClusterConfig = {},
  sourceName = 'the options',
  directory = '.',
): Promise<Settings> {
  const fileLayer = file === undefined ? [] : [await readFileLayer(isAbsolute(file) ? file : join(directory, file))];
  const layers: Layer[] = [...fileLayer, { name: sourceName, directory, value: options }].map((layer) => ({
    ...layer,
    value: convertFlagsToSettings(layer.value),
  }));
  const findLayer = (path: FieldPath) =>
    (layers.findLast(({ value }) => getValueAtPath(value, path) !== undefined) ?? layers[0]) as Layer;

  // Each layer is validated separately, because its paths start from its own directory.
  const results = layers.map(validateLayer);
  const raw = layers.map(({ value }) => value).reduce((base, top) => mergeLayers(base, top));
  const [bottom, top] = [results[0]?.output, results.at(-1)?.output];
  const merged = bottom && top && mergeLayers(bottom, top, layers.at(-1)?.value);
  const impliesDocker = merged && hasRealGroup(merged.nodes) && getValueAtPath(raw, ['runtime']) === undefined;
  if (impliesDocker) merged.runtime = 'docker';
  const issues: LocatedIssue[] = [
    results.flatMap((result) => result.issues),
    validateComponents(getValueAtPath(raw, ['components'])),
    merged?.preset === 'envtest' ? applyEnvtestPreset(merged, raw) : [],
    merged ? validateSettings(merged) : [],
    merged ? resolveFlagPaths(merged, (path) => findLayer(path).directory) : [],
  ].flat();
  if (!merged || issues.length) {
    const lines = issues.slice(0, MAX_ISSUES_SHOWN).map(({ path, problem, layer = findLayer(path), getLine }) => {
      const line = getLine?.() ?? layer.getLine?.(path);
      return `${line ? `${layer.name}:${line}: ` : ''}${formatIssue({ path, problem })}`;
    });
    throw createValidationError('the configuration', lines, issues.length);
  }

  const origins = Object.fromEntries(listGivenPaths(raw).map((path) => [formatFieldPath(path), findLayer(path).name]));
  if (impliesDocker) origins.runtime = findLayer(['nodes']).name;
  await inlineDocuments(merged.components);
  merged.podRules = await Promise.all(merged.podRules.map(resolvePodRule));
  // On a host cluster, images are pulled during the wait.
  const timeout = merged.host && !origins.timeout ? HOSTED_TIMEOUT_MS : merged.timeout;
  const [translated] = fileLayer;
  const translation = translated?.translation && { tool: translated.translation.tool, config: translated.value };
  return { ...merged, timeout, origins, ...(translation && { translation }) };
}

function validateLayer(layer: Layer) {
  const validate = () => withBaseDirectory(layer.directory, () => validateSchema(clusterSchema, layer.value));
  let result = validate();
  // In a file, `yes` and `off` are booleans where the schema expects one, and strings elsewhere.
  const coerced = (layer.getLine ? result.issues : []).filter(({ path, expectedType }) => {
    const text = getValueAtPath(layer.value, path);
    const value = expectedType === 'boolean' && typeof text === 'string' ? resolvePlainScalar(text) : undefined;
    if (typeof value !== 'boolean') return false;
    return Reflect.set(getValueAtPath(layer.value, path.slice(0, -1)) as object, path.at(-1) as PropertyKey, value);
  });
  if (coerced.length) result = validate();
  const issues = [...(layer.translation?.issues ?? []), ...result.issues];
  return { output: result.output, issues: issues.map((issue): LocatedIssue => ({ ...issue, layer })) };
}

/** Replaces the paths of component files and documents with their content, so that the settings are self-contained. */
async function inlineDocuments(components: Settings['components']): Promise<void> {
  for (const [name, component] of Object.entries(components)) {
    const files = component?.files ?? {};
    for (const [file, path] of Object.entries(files)) files[file] = await readUserFile(path, MAX_FILE_BYTES);
    for (const [field, kind] of Object.entries(DOCUMENT_FIELDS) as [keyof typeof DOCUMENT_FIELDS, string][]) {
      const given = component?.[field];
      if (!component || !given) continue;
      const content = typeof given === 'string' ? await readDocument(given) : given;
      if (!isRecord(content) || (content.kind ?? kind) !== kind) {
        const source = typeof given === 'string' ? given : `components.${name}.${field}`;
        throw new UsageError(`${source} is not a ${kind}. Give components.${name}.${field} a document of that kind.`);
      }
      component[field] = content;
    }
  }
}

async function readDocument(file: string): Promise<unknown> {
  const { parseYamlDocument } = await import('../yaml/document.ts');
  return parseYamlDocument(await readUserFile(file, MAX_FILE_BYTES), file).value ?? {};
}

function listGivenPaths(raw: unknown): FieldPath[] {
  const listKeys = (...path: string[]) =>
    Object.entries(getValueAtPath(raw, path) ?? {}).flatMap(([key, value]) => (value === undefined ? [] : [key]));
  const componentPaths = listKeys('components').flatMap((name) =>
    listKeys('components', name).map((key) => ['components', name, key]),
  );
  return [...listKeys().map((key) => [key]), ...componentPaths];
}
