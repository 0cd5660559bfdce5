import { UsageError } from '../support/errors.ts';
import { type ConstructOptions, constructDocuments, type FieldPath } from './construct.ts';
import { countLineBreaks, YamlError } from './error.ts';
import { parseYamlEvents } from './events.ts';
import { buildOutlines, findFieldOffset, type Span } from './outline.ts';

export type { FieldPath };

export interface YamlDocument {
  /** Undefined for an empty file. */
  value: unknown;
  /** Returns the line of a field, or of its nearest ancestor that the file contains. */
  getLine(path: FieldPath): number;
}

/** Parses a configuration file, and returns its non-empty documents. */
export function parseYamlDocuments(text: string, fileName: string, options?: ConstructOptions): YamlDocument[] {
  try {
    const parsed = parseYamlEvents(text);
    let outlines: Span[] | undefined;
    return constructDocuments(parsed, options).flatMap((value, index) => {
      const getLine = (path: FieldPath) => {
        outlines ??= buildOutlines(text, parsed);
        return countLineBreaks(text.slice(0, findFieldOffset(text, outlines[index] as Span, path))) + 1;
      };
      return value === null ? [] : [{ value, getLine }];
    });
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw new UsageError(`${fileName}:${error.line}: ${error.message}. Fix the YAML there.`);
  }
}

export function getOnlyDocument([first, second]: YamlDocument[], fileName: string): YamlDocument {
  if (!second) return first ?? { value: undefined, getLine: () => 1 };
  throw new UsageError(
    `${fileName}:${second.getLine([])}: a second document begins here. Keep one document in this file.`,
  );
}

/** Parses a configuration file that must contain at most one document. */
export const parseYamlDocument = (text: string, fileName: string, options?: ConstructOptions): YamlDocument =>
  getOnlyDocument(parseYamlDocuments(text, fileName, options), fileName);
