import { MAX_YAML_DEPTH } from './events.ts';
import { resolvePlainScalar, toJsonValue } from './scalars.ts';

/** A double represents every integer of up to 15 digits exactly. */
const LONG_INTEGER = /[\s:,[-]\d{16}/;

const preserveInt64 = (_key: string, value: unknown, context?: { source?: string }) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source
    ? toJsonValue(resolvePlainScalar(context.source))
    : value;

/**
 * Parses consecutive JSON objects and arrays, as jq prints them. Returns undefined for any other text, which is then
 * YAML in flow style or an error that the YAML parser can locate.
 */
export function parseJsonStream(text: string): { value: unknown; offset: number }[] | undefined {
  const documents: { value: unknown; offset: number }[] = [];
  const content = /\S/g;
  for (let match = content.exec(text); match; match = content.exec(text)) {
    const end = '{['.includes(match[0]) ? findCollectionEnd(text, match.index) : undefined;
    if (end === undefined) return undefined;
    const json = text.slice(match.index, end);
    try {
      documents.push({
        value: JSON.parse(json, LONG_INTEGER.test(json) ? preserveInt64 : undefined),
        offset: match.index,
      });
    } catch (error) {
      if (error instanceof SyntaxError) return undefined;
      throw error;
    }
    content.lastIndex = end;
  }
  return documents;
}

function findCollectionEnd(text: string, start: number): number | undefined {
  const delimiter = /["[\]{}]/g;
  delimiter.lastIndex = start;
  for (let depth = 0; depth <= MAX_YAML_DEPTH && delimiter.test(text);) {
    const character = text[delimiter.lastIndex - 1];
    if (character === '"') delimiter.lastIndex = findStringEnd(text, delimiter.lastIndex);
    else if (character === '{' || character === '[') depth++;
    else if (--depth === 0) return delimiter.lastIndex;
  }
  return undefined;
}

function findStringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashCount = 0;
    while (text[quote - backslashCount - 1] === '\\') backslashCount++;
    if (backslashCount % 2 === 0) return quote + 1;
  }
  return text.length;
}
