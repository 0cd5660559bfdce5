// Checks values against the apiserver's OpenAPI schema. One value that the apiserver cannot decode would make every list
// of its resource fail, so nothing is written to etcd unchecked.
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import { getApiGroup, getApiRoot, type Resource } from '../../kube/resources.ts';
import { isRecord } from '../../support/records.ts';
import { QUANTITY_PATTERN } from '../../support/units.ts';

export interface Schema {
  $ref?: string;
  allOf?: Schema[];
  type?: string;
  format?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
  'x-kubernetes-group-version-kind'?: { group: string; version: string; kind: string }[];
}

export interface SchemaListener {
  onInvalidValue(path: string, expected: string): void;
  onUnknownField(path: string): void;
}

/** Removes null and unknown fields from `object`, and reports values of the wrong type. */
export type SchemaCheck = (object: object, listener: SchemaListener) => void;

type Path = (string | number)[];
type ValueCheck = (value: unknown, path: Path, listener: SchemaListener) => void;

const TIMESTAMP = /^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

const isInt32 = (value: unknown) => typeof value === 'number' && (value | 0) === value;
const isInt64 = (value: unknown) =>
  Number.isSafeInteger(value) || (JSON.isRawJSON(value) && BigInt(value.rawJSON) < 2n ** 63n);
export const isBase64 = (value: unknown): boolean =>
  typeof value === 'string' && /^[A-Za-z\d+/\r\n]*={0,2}$/.test(value) && value.replace(/[\r\n]/g, '').length % 4 === 0;
/** Date.parse accepts days that the month does not have, and Go does not. */
const isTimestamp = (value: unknown) =>
  typeof value === 'string' &&
  TIMESTAMP.test(value) &&
  !Number.isNaN(Date.parse(value)) &&
  new Date(value.slice(0, 10)).getUTCDate() === Number(value.slice(8, 10));

/** By the last part of a definition's name, by format, or by type. */
const SCALARS: Record<string, [expected: string, isValid: (value: unknown) => boolean]> = {
  Quantity: [
    'a quantity such as 500m or 4Gi',
    (value) => isInt64(value) || (typeof value !== 'object' && QUANTITY_PATTERN.test(`${value}`.replace(/^[+-]/, ''))),
  ],
  IntOrString: ['an integer or text', (value) => isInt32(value) || typeof value === 'string'],
  'date-time': ['a time such as 2025-01-31T12:00:00Z', isTimestamp],
  byte: ['base64', isBase64],
  int32: ['a 32-bit integer', isInt32],
  integer: ['an integer', isInt64],
  number: ['a number', (value) => typeof value === 'number'],
  boolean: ['true or false', (value) => typeof value === 'boolean'],
  string: ['text', (value) => typeof value === 'string'],
};

const formatPath = (path: Path) =>
  path
    .map((part) => (typeof part === 'number' ? '[]' : `.${part}`))
    .join('')
    .slice(1);

/** Compiles `root`, whose references are names in `definitions`. */
export function compileSchema(root: Schema, definitions: Record<string, Schema>): SchemaCheck {
  const checks = new Map<Schema, ValueCheck>();
  const checkChild = (schema: Schema, value: unknown, key: string | number, path: Path, listener: SchemaListener) => {
    path.push(key);
    checks.getOrInsertComputed(schema, (each) => compile(each))(value, path, listener);
    path.pop();
  };
  const compile = (schema: Schema, name = ''): ValueCheck => {
    const reference = (schema.allOf?.[0] ?? schema).$ref?.split('/').at(-1);
    if (reference) return compile(definitions[reference] ?? {}, reference.split('.').at(-1));
    const { type = '', format = '', properties, additionalProperties, items = {} } = schema;
    const scalar = SCALARS[name] ?? SCALARS[format] ?? SCALARS[type];
    if (scalar) {
      const [expected, isValid] = scalar;
      return (value, path, listener) => isValid(value) || listener.onInvalidValue(formatPath(path), expected);
    }
    if (type === 'array') {
      return (value, path, listener) => {
        if (!Array.isArray(value)) return listener.onInvalidValue(formatPath(path), 'a list');
        for (const [index, item] of value.entries()) checkChild(items, item, index, path, listener);
      };
    }
    if (!properties && !additionalProperties) return () => {};
    return (value, path, listener) => {
      if (!isRecord(value) || JSON.isRawJSON(value)) return listener.onInvalidValue(formatPath(path), 'a map');
      for (const key in value) {
        const child = properties && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
        if (child && value[key] !== null) checkChild(child, value[key], key, path, listener);
        else {
          if (value[key] !== null) listener.onUnknownField(formatPath([...path, key]));
          delete value[key];
        }
      }
    };
  };
  const check = compile(root);
  return (object, listener) => check(object, [], listener);
}

/** Returns a function that loads the check of a built-in resource, with one request for each API version. */
export function createSchemaLoader(api: ApiClient, signal?: AbortSignal): (resource: Resource) => Promise<SchemaCheck> {
  type Definitions = Record<string, Schema>;
  const requests = new Map<string, Promise<Definitions>>();
  let version2: Promise<{ definitions: Definitions }> | undefined;
  const fetchDefinitions = async (apiVersion: string): Promise<Definitions> => {
    const document = await api
      .get<{ components: { schemas: Definitions } }>(`/openapi/v3${getApiRoot(apiVersion)}`, { signal })
      .catch(ignoreStatus(404, 503));
    if (document) return document.components.schemas;
    // Before Kubernetes 1.24.
    version2 ??= api.get('/openapi/v2', { signal });
    return (await version2).definitions;
  };
  return async ({ apiVersion, kind }) => {
    const definitions = await requests.getOrInsertComputed(apiVersion, fetchDefinitions);
    const [group, version] = [getApiGroup(apiVersion), apiVersion.split('/').at(-1)];
    const schema = Object.values(definitions).find((definition) =>
      definition['x-kubernetes-group-version-kind']?.some(
        (each) => each.group === group && each.version === version && each.kind === kind,
      ),
    );
    if (!schema) throw new Error(`The apiserver's OpenAPI document has no schema for ${kind} in ${apiVersion}.`);
    return compileSchema(schema, definitions);
  };
}
