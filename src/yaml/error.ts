/** Invalid YAML. The message never quotes the text, which may contain secrets. */
export class YamlError extends Error {
  override name = 'YamlError';
  /** Counted from 1. */
  readonly line: number;

  constructor(reason: string, line: number) {
    super(reason);
    this.line = line;
  }
}

export function countLineBreaks(text: string): number {
  const lineBreak = text.includes('\n') ? '\n' : '\r';
  let count = 0;
  for (let index = text.indexOf(lineBreak); index >= 0; index = text.indexOf(lineBreak, index + 1)) count++;
  return count;
}

export const createYamlError = (reason: string, text: string, offset: number): YamlError =>
  new YamlError(reason, countLineBreaks(text.slice(0, Math.max(offset, 0))) + 1);

/** Artifacts of copy and paste, for which the parser's messages are misleading. */
const PASTE_ARTIFACTS: [RegExp, string][] = [
  [/^```/, 'a Markdown code fence is not YAML'],
  [/^[^#\n"']*?[:-]\u00a0|^ *\u00a0/, 'a no-break space (U+00A0) is used in place of a space'],
  [/^ *\/\//, '// does not begin a comment in JSON or YAML'],
];

/** Returns an error for a paste artifact that explains a parse failure at `line`. */
export function findPasteArtifact(text: string, line: number): YamlError | undefined {
  const lines = text.split('\n', line);
  // The parser reports some of these two lines late.
  for (let index = Math.max(0, line - 3); index < line; index++) {
    const artifact = PASTE_ARTIFACTS.find(([pattern]) => pattern.test(lines[index] ?? ''));
    if (artifact) return new YamlError(artifact[1], index + 1);
  }
  return undefined;
}
