import { UsageError } from '../support/errors.ts';
import { AliasBudget, constructDocuments } from './construct.ts';
import { countLineBreaks, YamlError } from './error.ts';
import { parseYamlEvents } from './events.ts';
import { parseJsonStream } from './json.ts';

export { AliasBudget };

export interface ParsedDocument {
  value: unknown;
  /** The file name and the line on which the document starts. */
  origin: string;
}

const DOCUMENT_START = /^(?=---(?:[\s#]|$))/m;
/** The first line that is not blank, a comment or a directive. */
const CONTENT_LINE = /^(?!%)[ \t]*[^\s#]/m;

/** Parses the YAML or JSON documents of a manifest. */
export function parseDocuments(text: string, fileName: string, budget = new AliasBudget()): ParsedDocument[] {
  let nextLine = 1;
  // Like kubectl, split first, so that each document is parsed independently.
  return text.split(DOCUMENT_START).flatMap((part) => {
    const firstLine = nextLine;
    nextLine += countLineBreaks(part);
    const body = part.replace(/^---/, '');
    let offset = body.search(CONTENT_LINE);
    if (offset < 0) return [];
    try {
      // kubectl ends the last line with a line break, which a block scalar keeps.
      const documents =
        parseJsonStream(body) ??
        constructDocuments(parseYamlEvents(body.endsWith('\n') ? body : `${body}\n`), { budget }).map((value) => ({
          value,
          offset,
        }));
      let line = firstLine;
      offset = 0;
      return documents.map((document) => {
        line += countLineBreaks(body.slice(offset, document.offset));
        offset = document.offset;
        return { value: document.value, origin: `${fileName}:${line}` };
      });
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      const hint = part.includes('{{') ? 'If it is a template, render it first.' : 'Fix the YAML there.';
      throw new UsageError(`Cannot read ${fileName}:${firstLine + error.line - 1}: ${error.message}. ${hint}`);
    }
  });
}

/** Removes the indentation that all content lines share, as those of a template literal do. */
export function removeCommonIndent(text: string): string {
  let width = Number.POSITIVE_INFINITY;
  for (const [indent] of text.matchAll(/^[ \t]*(?=[^\s#])/gm)) width = Math.min(width, indent.length);
  if (width === 0 || width === Number.POSITIVE_INFINITY) return text;
  return text.replace(/^[ \t]+/gm, (indent) => indent.slice(width));
}
