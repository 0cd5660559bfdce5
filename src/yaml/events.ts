import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { findDialectEdits, type TextEdit } from './dialect.ts';
import { findPasteArtifact, YamlError } from './error.ts';

export const MAX_YAML_DEPTH = 200;

export interface YamlEvents {
  /** The input as YAML 1.2. The offsets in `events` refer to it. */
  source: string;
  events: Event[];
  /** The edits that turned the input into `source`. */
  edits: TextEdit[];
}

/** The one form that both dialects accept with different values, as in `[a:, b]`. */
const COLON_BEFORE_FLOW_END = /:[,\]}]/;

/** Parses the YAML syntax that kubectl accepts. Throws a YamlError. */
export function parseYamlEvents(text: string): YamlEvents {
  // Nearly every input is valid YAML 1.2, and skips the scan.
  const strict = COLON_BEFORE_FLOW_END.test(text) ? undefined : tryParse(text, []);
  if (strict && !(strict instanceof YamlError)) return strict;
  const artifact = strict && findPasteArtifact(text, strict.line);
  let result: YamlEvents | YamlError;
  try {
    result = tryParse(text, findDialectEdits(text));
  } catch (error) {
    // The scan's result is meaningless after an earlier syntax error.
    throw artifact ?? (strict && error instanceof YamlError && strict.line <= error.line ? strict : error);
  }
  if (result instanceof YamlError) throw findPasteArtifact(text, result.line) ?? result;
  return result;
}

function tryParse(text: string, edits: TextEdit[]): YamlEvents | YamlError {
  let source = '';
  let position = 0;
  for (const { offset, deleteCount, text: inserted } of edits) {
    source += text.slice(position, offset) + inserted;
    position = offset + deleteCount;
  }
  source += text.slice(position);
  try {
    return { source, edits, events: parseEvents(source, { maxDepth: MAX_YAML_DEPTH }) };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    return new YamlError(error.reason, (error.mark?.line ?? 0) + 1);
  }
}
