import { dirname } from 'node:path';
import { UsageError } from '../support/errors.ts';
import { isRecord } from '../support/records.ts';
import { MIB } from '../support/units.ts';
import { readUserFile } from '../support/user-file.ts';
import type { ScalarMode } from '../yaml/construct.ts';
import type { FieldPath, YamlDocument } from '../yaml/document.ts';
import type { ValidationIssue } from './validation.ts';

/** One source of settings: a file, or the options of a call. */
export interface Layer {
  name: string;
  /** The base of its relative paths. */
  directory: string;
  value: unknown;
  getLine?: YamlDocument['getLine'];
  /** Set if the file is in another tool's format. `value` is then the translation. */
  translation?: { tool: string; issues: (ValidationIssue & { getLine(): number })[] };
}

export const MAX_FILE_BYTES = MIB;
/** Bounds the time of validation, which aliases could otherwise multiply. */
const MAX_VALUE_COUNT = 200_000;

/** Fields whose content is passed to Kubernetes unchanged, and the kind of each. */
export const DOCUMENT_FIELDS = { config: 'KubeSchedulerConfiguration', auditPolicy: 'Policy' } as const;

/** Fields under which a number keeps its spelling. */
const TEXT_FIELDS = new Set<PropertyKey>([
  ...['name', 'kubeVersion', 'tag', 'extraArgs', 'env', 'args', 'zones'],
  ...['labels', 'matchLabels', 'nodeSelector', 'values', 'value'],
]);

const FOREIGN_API_VERSION = /^(kind\.(x-k8s|sigs\.k8s)\.io|(config\.)?kwok\.x-k8s\.io)\//;

const isForeignConfig = (value: unknown) =>
  isRecord(value) && (FOREIGN_API_VERSION.test(String(value.apiVersion)) || value.kind === 'KwokctlConfiguration');

function getScalarMode(path: FieldPath): ScalarMode {
  // A component's name is not a field, even if it is spelled like one.
  const fields = path[0] === 'components' ? path.slice(2) : path;
  if (fields.some((step) => Object.hasOwn(DOCUMENT_FIELDS, step) || step === 'creates')) return 'kubectl';
  return fields.some((step) => TEXT_FIELDS.has(step)) ? 'text' : 'strict';
}

export async function readFileLayer(file: string): Promise<Layer> {
  const { getOnlyDocument, parseYamlDocuments } = await import('../yaml/document.ts');
  const parsed = parseYamlDocuments(await readUserFile(file, MAX_FILE_BYTES), file, { getScalarMode });
  let valueCount = 0;
  /** A key without a value, as when its lines are commented out, is absent. In extraArgs it removes a flag. */
  const removeNullFields = (value: unknown, keepsNull = false): unknown => {
    if (++valueCount > MAX_VALUE_COUNT) {
      throw new UsageError(`${file} has more than the limit of ${MAX_VALUE_COUNT} values. Make it smaller.`);
    }
    if (Array.isArray(value)) return value.map((item) => removeNullFields(item));
    if (!isRecord(value)) return value;
    const entries = Object.entries(value).filter(([, field]) => keepsNull || field !== null);
    return Object.fromEntries(entries.map(([key, field]) => [key, removeNullFields(field, key === 'extraArgs')]));
  };
  const documents = parsed.map(({ value, getLine }) => ({ value: removeNullFields(value), getLine }));
  const source = { name: file, directory: dirname(file) };
  if (documents.some(({ value }) => isForeignConfig(value))) {
    return { ...source, ...(await import('./translate/documents.ts')).translateDocuments(documents, file) };
  }
  const { value = {}, getLine } = getOnlyDocument(documents, file);
  return { ...source, value, getLine };
}
