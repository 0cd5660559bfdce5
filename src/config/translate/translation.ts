import { isRecord } from '../../support/records.ts';
import type { FieldPath, YamlDocument } from '../../yaml/document.ts';
import { resolvePlainScalar } from '../../yaml/scalars.ts';
import type { ValidationIssue } from '../validation.ts';

/** A value in another tool's config, with its location. */
export interface SourceField {
  value: unknown;
  path: FieldPath;
  /** Returns the line of this field, or of the descendant at `subpath`. */
  getLine(subpath?: FieldPath): number;
}

export type FieldHandlers = Record<string, (field: SourceField) => void>;

export const toSourceField = ({ value, getLine }: YamlDocument): SourceField => ({
  value,
  path: [],
  getLine: (subpath = []) => getLine(subpath),
});

export const getChild = (parent: SourceField, step: PropertyKey): SourceField => ({
  value: (parent.value as Record<PropertyKey, unknown> | undefined)?.[step],
  path: [...parent.path, step],
  getLine: (subpath = []) => parent.getLine([step, ...subpath]),
});

/** A handler for a field that needs no translation. */
export const ignoreField = (): void => {};

export const isTrue = ({ value }: SourceField): boolean => resolvePlainScalar(String(value)) === true;

/** Go reads these as an unset field. */
const isUnset = (value: unknown) =>
  [undefined, null, '', 0].includes(value as never) || (typeof value === 'object' && !Object.keys(value ?? {}).length);

/** Accumulates a kubeling config, the source of each of its fields, and the source fields that have no equivalent. */
export class Translation {
  readonly config: Record<string, unknown> = { apiVersion: 'kubeling/v1alpha1', kind: 'Cluster' };
  readonly issues: (ValidationIssue & { getLine(): number })[] = [];
  readonly #sources = new Map<string, SourceField>();

  /** Sets the config field at `target`. */
  setField(target: FieldPath, source: SourceField, value: unknown = source.value): void {
    let parent: Record<PropertyKey, unknown> = this.config;
    for (const step of target.slice(0, -1)) {
      if (!Object.hasOwn(parent, step) || !isRecord(parent[step])) defineField(parent, step, {});
      parent = parent[step] as typeof parent;
    }
    defineField(parent, target.at(-1) as PropertyKey, value);
    this.#sources.set(JSON.stringify(target), source);
  }

  /** Returns a handler that copies a field to `target`. */
  copyTo(...target: string[]): (field: SourceField) => void {
    return (field) => this.setField(target, field);
  }

  /** Returns the line in the source of the config field at `path`. */
  getLine(path: FieldPath): number {
    for (let length = path.length; length > 0; length--) {
      const source = this.#sources.get(JSON.stringify(path.slice(0, length)));
      if (source) return source.getLine(path.slice(length));
    }
    return 1;
  }

  addIssue({ path, getLine }: SourceField, problem: string): void {
    this.issues.push({ path, problem, getLine });
  }

  rejectField(field: SourceField, advice = 'Remove it'): void {
    this.addIssue(field, `has no equivalent in kubeling. ${advice}`);
  }

  /** Calls the handler of each field that is set, and rejects a field that has none. */
  visitFields(parent: SourceField, handlers: FieldHandlers): void {
    for (const [name, field] of this.listEntries(parent)) {
      if (isUnset(field.value)) continue;
      if (Object.hasOwn(handlers, name)) handlers[name]?.(field);
      else this.rejectField(field);
    }
  }

  listEntries(field: SourceField): [string, SourceField][] {
    if (isRecord(field.value)) return Object.keys(field.value).map((name) => [name, getChild(field, name)]);
    if (!isUnset(field.value)) this.addIssue(field, 'must be a map');
    return [];
  }

  listItems(field: SourceField): SourceField[] {
    if (Array.isArray(field.value)) return field.value.map((_item, index) => getChild(field, index));
    if (!isUnset(field.value)) this.addIssue(field, 'must be a list');
    return [];
  }
}

/** Unlike an assignment, this is safe for the key `__proto__`. */
const defineField = (parent: object, key: PropertyKey, value: unknown) =>
  Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });

/** Splits `A=1,B=2`. */
export const splitPairs = ({ value }: SourceField): [string, string][] =>
  String(value)
    .split(',')
    .filter((pair) => pair.trim())
    .map((pair) => {
      const [name = '', ...rest] = pair.split('=');
      return [name.trim(), rest.join('=').trim()];
    });
