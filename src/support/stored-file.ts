// kubeling's own JSON files. Each has a format version, a schema and migrations from its earlier versions.
import { readFileSync } from 'node:fs';
import type * as z from 'zod/mini';
import { getErrorCode, getErrorMessage, KubelingError } from './errors.ts';
import { writePrivateFile } from './files.ts';
import { isRecord } from './records.ts';

// biome-ignore lint/suspicious/noExplicitAny: a migration reads a format that no type describes any more
export type Migration = (stored: any) => object;

export interface StoredFormat<T> {
  schema: z.ZodMiniType<T>;
  /** The first converts version 1 to 2, and so on. The current version is one more than their count. */
  migrations: Migration[];
}

/** A stored file is not valid JSON, or does not match its schema. */
export class DamagedFileError extends KubelingError {
  override name = 'DamagedFileError';
  readonly path: string;
  /** What is wrong with it, such as `is not valid JSON`. */
  readonly problem: string;

  constructor(path: string, problem: string) {
    super(`${path} ${problem}. Restore it from a backup, or delete the cluster.`);
    this.path = path;
    this.problem = problem;
  }
}

/** Returns the content in the current format, or undefined if the file does not exist. The file is not rewritten. */
export function readStoredFile<T>(path: string, { schema, migrations }: StoredFormat<T>): T | undefined {
  let stored: unknown;
  try {
    stored = JSON.parse(readFileSync(path, 'utf8'));
  } catch (cause) {
    if (cause instanceof SyntaxError) throw new DamagedFileError(path, 'is not valid JSON');
    if (getErrorCode(cause) === 'ENOENT' || getErrorCode(cause) === 'ENOTDIR') return undefined;
    throw new KubelingError(`Cannot read ${path}: ${getErrorMessage(cause)}`, { cause });
  }
  if (!isRecord(stored)) throw new DamagedFileError(path, 'is not a JSON object');
  const { version = 1, ...content } = stored;
  if (typeof version !== 'number' || version < 1) throw new DamagedFileError(path, 'has no valid format version');
  if (version > migrations.length + 1) {
    throw new KubelingError(
      `${path} has format version ${version}, which is newer than this kubeling. Upgrade kubeling.`,
    );
  }
  let migrated: object;
  try {
    migrated = migrations.slice(version - 1).reduce<object>((value, migrate) => migrate(value), content);
  } catch {
    throw new DamagedFileError(path, `does not match format version ${version}`);
  }
  const { error } = schema.safeParse(migrated);
  if (error) throw new DamagedFileError(path, `has no valid field ${error.issues[0]?.path.join('.')}`);
  // Not the parser's output, which reorders keys: fingerprints are computed over the JSON text.
  return migrated as T;
}

export function writeStoredFile<T extends object>(
  path: string,
  { migrations }: StoredFormat<T>,
  content: T,
  options?: { durable?: boolean },
): void {
  writePrivateFile(path, JSON.stringify({ version: migrations.length + 1, ...content }), options);
}

/** For migrations: returns a copy of `object` with some keys renamed. */
export const renameKeys = (object: object, names: Record<string, string>): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(object).map(([key, value]) => [Object.hasOwn(names, key) ? names[key] : key, value]),
  );
