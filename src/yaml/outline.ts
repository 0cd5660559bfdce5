import { COLLECTION_STYLE, EVENT_ID, SCALAR_STYLE } from 'js-yaml';
import type { FieldPath } from './construct.ts';
import type { TextEdit } from './dialect.ts';
import type { YamlEvents } from './events.ts';

/** The range of a YAML node in the text. A mapping's children alternate between keys and values. */
export interface Span {
  kind: 'scalar' | 'alias' | 'sequence' | 'mapping';
  start: number;
  end: number;
  /** Written in brackets or braces. */
  flow: boolean;
  children: Span[];
}

export const findLineStart = (text: string, offset: number): number =>
  offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;

/** Returns the first offset from `offset` on that is not in white space, a comment or `skipped`. */
export function skipTrivia(text: string, offset: number, skipped = ''): number {
  const blank = new RegExp(`[\\s${skipped}]+|#.*`, 'y');
  let end = offset;
  for (blank.lastIndex = offset; blank.test(text);) end = blank.lastIndex;
  return end;
}

/** Returns a function that maps offsets in the edited text, in ascending order, to offsets in the original. */
function createOffsetMapper(edits: TextEdit[]): (offset: number) => number {
  let index = 0;
  let shift = 0;
  return (offset) => {
    for (let edit = edits[index]; edit && edit.offset + shift < offset; edit = edits[++index]) {
      shift += edit.text.length - edit.deleteCount;
    }
    return offset - shift;
  };
}

/** Returns the root span of each document of `text`. An empty value has length 0, at the end of the preceding node. */
export function buildOutlines(text: string, { events, edits }: YamlEvents): Span[] {
  const mapOffset = createOffsetMapper(edits);
  const roots: Span[] = [];
  const ancestors: Span[] = [];
  let cursor = 0;
  const addSpan = (kind: Span['kind'], start: number, end: number, flow = false) => {
    const span = { kind, start, end, flow, children: [] };
    (ancestors.at(-1)?.children ?? roots).push(span);
    cursor = end;
    return span;
  };
  for (const event of events) {
    if (event.type === EVENT_ID.SEQUENCE || event.type === EVENT_ID.MAPPING) {
      const flow = event.style === COLLECTION_STYLE.FLOW;
      const start = mapOffset(event.start);
      ancestors.push(
        addSpan(event.type === EVENT_ID.SEQUENCE ? 'sequence' : 'mapping', start, start + Number(flow), flow),
      );
    } else if (event.type === EVENT_ID.ALIAS) {
      addSpan('alias', mapOffset(event.anchorStart - 1), mapOffset(event.anchorEnd));
    } else if (event.type === EVENT_ID.SCALAR) {
      const quote = Number(event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED);
      if (event.valueStart < 0) addSpan('scalar', cursor, cursor);
      else addSpan('scalar', mapOffset(event.valueStart - quote), mapOffset(event.valueEnd + quote));
    } else if (event.type === EVENT_ID.POP) {
      const span = ancestors.pop();
      if (span?.flow) cursor = skipTrivia(text, cursor, ',:') + 1;
      if (span) span.end = cursor;
    }
  }
  return roots;
}

/** Returns the spans of the last field called `name` in a mapping. */
export function findField(text: string, { children }: Span, name: string): { key: Span; value: Span } | undefined {
  const index = children.findLastIndex(
    ({ start, end }, position) => position % 2 === 0 && text.slice(start, end).replace(/^["']|["']$/g, '') === name,
  );
  const [key, value] = [children[index], children[index + 1]];
  return key && value && { key, value };
}

/** Returns the offset of the field at `path`, or of its nearest ancestor that the text contains. */
export function findFieldOffset(text: string, root: Span, path: FieldPath): number {
  let [span, offset] = [root, root.start];
  for (const step of path) {
    const item = span.kind === 'sequence' ? span.children[Number(step)] : undefined;
    const field = item ? { key: item, value: item } : findField(text, span, String(step));
    if (!field) break;
    [span, offset] = [field.value, field.key.start];
  }
  return offset;
}
