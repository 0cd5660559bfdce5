import { fileURLToPath } from 'node:url';
import { UsageError } from '../support/errors.ts';
import { MIB } from '../support/units.ts';
import { readUserFile } from '../support/user-file.ts';
import { findKustomizationRoot, listManifestFiles } from './manifest-files.ts';
import type { KubeObject } from './objects.ts';
import { setObjectOrigin } from './origin.ts';

/** A file or directory, YAML or JSON text, an object, or a list of these. */
export type ManifestInput = string | object | ManifestInput[];

export interface ReadOptions {
  /** Returns the path of the kubectl that builds kustomizations. It is called only if the input has one. */
  resolveKubectl(): Promise<string>;
  signal?: AbortSignal;
}

const MAX_BYTES = 32 * MIB;
export const TEXT_INPUT = /\n|^\s*(\{|\[\s*[{\]]|$)/;

/** Returns the objects of `input` in order, with lists flattened. Objects in `input` are not modified. */
export async function readManifests(input: ManifestInput, options: ReadOptions): Promise<KubeObject[]> {
  const batches: KubeObject[][] = [];
  let parse: ReturnType<typeof createTextParser> | undefined;
  const addText = async (text: string, fileName: string, isInline = false) => {
    parse ??= createTextParser();
    batches.push((await parse)(text, fileName, isInline));
  };
  for (const item of ([input] as unknown[]).flat(Number.POSITIVE_INFINITY)) {
    if (typeof item === 'string' && TEXT_INPUT.test(item)) {
      if (item.length > MAX_BYTES) {
        throw new UsageError(`The manifest text is larger than ${MAX_BYTES / MIB} MiB. Split it.`);
      }
      await addText(item.replace(/^\uFEFF/, ''), 'text', true);
    } else if (typeof item === 'string' || item instanceof URL) {
      const path = item instanceof URL ? fileURLToPath(item) : item;
      for await (const { text, fileName } of readPath(path, options)) await addText(text, fileName);
    } else {
      batches.push(extractObjects(item));
    }
  }
  return batches.flat();
}

async function* readPath(path: string, { resolveKubectl, signal }: ReadOptions) {
  if (/^https?:\/\//.test(path)) throw new UsageError(`Manifests are not read from URLs. Download ${path} first.`);
  const root = findKustomizationRoot(path);
  if (root) {
    const [{ buildKustomization }, kubectl] = await Promise.all([import('./kustomize.ts'), resolveKubectl()]);
    const text = await buildKustomization(root, { kubectl, maxBytes: MAX_BYTES, signal });
    yield { text, fileName: `kustomize output of ${root}` };
    return;
  }
  for (const fileName of listManifestFiles(path)) yield { text: await readUserFile(fileName, MAX_BYTES), fileName };
}

/** Loads the YAML parser. All texts that the returned function parses share one alias budget. */
async function createTextParser() {
  const { AliasBudget, parseDocuments, removeCommonIndent } = await import('../yaml/documents.ts');
  const budget = new AliasBudget();
  return (text: string, fileName: string, isInline: boolean) =>
    parseDocuments(isInline ? removeCommonIndent(text) : text, fileName, budget).flatMap(({ value, origin }) => {
      if (value === null) return [];
      const objects = extractObjects(value, origin);
      pruneNullFields(objects);
      return objects;
    });
}

/** `kubectl apply` omits a field without a value. Server-side apply would store such a label as an empty string. */
function pruneNullFields(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  if (Array.isArray(value)) {
    for (const item of value) pruneNullFields(item);
    return;
  }
  const fields = value as Record<string, unknown>;
  for (const key in fields) {
    if (fields[key] === null) delete fields[key];
    else pruneNullFields(fields[key]);
  }
}

/** Flattens lists, and throws for a value that is not a Kubernetes object. */
export function extractObjects(value: unknown, origin?: string): KubeObject[] {
  if (Array.isArray(value)) return value.flatMap((item) => extractObjects(item, origin));
  const createError = (reason: string) =>
    new UsageError(`${origin ?? 'An object to apply'} is not a Kubernetes object: ${reason}.`);
  if (typeof value !== 'object' || value === null)
    throw createError('it needs the fields apiVersion, kind and metadata');
  const object = value as KubeObject;
  const { apiVersion, kind, items } = object;
  if (
    typeof kind === 'string' &&
    kind.endsWith('List') &&
    items !== undefined &&
    (kind === 'List' || !object.metadata?.name)
  ) {
    // The apiserver omits apiVersion and kind from the items of a typed list such as PodList.
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    return [items ?? []].flat().flatMap((item) => extractObjects({ ...type, ...item }, origin));
  }
  const { name, namespace, generateName } = (object.metadata ?? {}) as unknown as Record<string, unknown>;
  const stringFields = {
    apiVersion,
    kind,
    'metadata.name': name || generateName,
    'metadata.namespace': namespace || 'default',
  };
  for (const [field, text] of Object.entries(stringFields)) {
    if (text === undefined || text === null || text === '') throw createError(`it has no ${field}`);
    if (typeof text !== 'string')
      throw createError(`its ${field} is ${JSON.stringify(text)}, not text. Put it in quotes`);
  }
  return [origin ? setObjectOrigin({ ...object }, origin) : object];
}
