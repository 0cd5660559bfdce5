// kubectl parses with a port of libyaml, which accepts some syntax that YAML 1.2 forbids. One pass over the text finds
// the edits that make it YAML 1.2 with the same values and the same line numbers.
import { MIB } from '../support/units.ts';
import { createYamlError } from './error.ts';

export interface TextEdit {
  offset: number;
  deleteCount: number;
  text: string;
}

const MAX_INSERTED_LENGTH = 32 * MIB;

const BLANKS = /[ \t]*/y;
const REST_OF_LINE = /[^\r\n]*/y;
const BLOCK_INDICATOR = /[-?:](?=\s|$)/y;
const DOCUMENT_MARKER = /(?:---|\.\.\.)(?=\s|$)/y;
const PROPERTY = /[&!][^\s,[\]{}]*/y;
const ALIAS = /\*[^\s,:[\]{}]*/y;
const BLOCK_SCALAR_HEADER = /[|>][-+\d]*/y;
const KEY_SEPARATOR = /[ \t]*:(?=\s|$)/y;
const BLOCK_PLAIN_END = /:(?=\s|$)|[ \t]#|[\r\n]|$/g;
const FLOW_PLAIN_END = /:(?=\s|$)|[ \t]#|[\r\n,[\]{}]|$/g;

const isLineBreak = (character: string | undefined) => character === '\n' || character === '\r';

/** Returns edits in ascending order of offset. Throws a YamlError for a quote or bracket that is not closed. */
export const findDialectEdits = (text: string): TextEdit[] => new DialectScanner(text).scan();

class DialectScanner {
  readonly #text: string;
  readonly #edits: TextEdit[] = [];
  #insertedLength = 0;
  #offset = 0;
  #lineStart = 0;
  /** The column of the key or `-` whose value is being scanned. */
  #parentColumn = -1;

  constructor(text: string) {
    this.#text = text;
  }

  scan(): TextEdit[] {
    // The column of the current node, which starts at its anchor or tag.
    let nodeColumn: number | undefined;
    for (this.#consume(BLANKS); this.#offset < this.#text.length; this.#consume(BLANKS)) {
      const character = this.#text[this.#offset];
      nodeColumn ??= this.#offset - this.#lineStart;
      if (this.#consume(PROPERTY)) continue;
      if (isLineBreak(character)) this.#lineStart = ++this.#offset;
      else if (character === '#') this.#scanComment();
      else if (this.#offset === this.#lineStart && this.#consume(DOCUMENT_MARKER)) this.#parentColumn = -1;
      else if (this.#consume(BLOCK_INDICATOR)) this.#parentColumn = nodeColumn;
      else if (this.#consume(BLOCK_SCALAR_HEADER)) this.#scanBlockScalar();
      else this.#scanKeyOrValue(nodeColumn);
      nodeColumn = undefined;
    }
    return this.#edits;
  }

  #scanKeyOrValue(column: number): void {
    const isPlain = !this.#scanFlowCollection() && !this.#scanQuoted() && !this.#scanAlias();
    if (isPlain) this.#scanPlain(BLOCK_PLAIN_END);
    if (this.#consume(KEY_SEPARATOR)) this.#parentColumn = column;
    else if (isPlain) this.#skipLines(this.#parentColumn + 1);
  }

  #scanBlockScalar(): void {
    if (this.#text[this.#offset] === '#') this.#scanComment();
    this.#skipLines(this.#parentColumn + 1);
  }

  /** Skips the rest of the line, and the following lines that are blank or have at least `minimumIndent`. */
  #skipLines(minimumIndent: number): void {
    for (this.#consume(REST_OF_LINE); this.#offset < this.#text.length; this.#consume(REST_OF_LINE)) {
      this.#lineStart = ++this.#offset;
      this.#consume(BLANKS);
      if (this.#offset - this.#lineStart < minimumIndent && !isLineBreak(this.#text[this.#offset])) return;
    }
  }

  #scanFlowCollection(): boolean {
    const start = this.#offset;
    if (this.#text[start] !== '[' && this.#text[start] !== '{') return false;
    let depth = 0;
    let isInPlainScalar = false;
    do {
      this.#consume(BLANKS);
      const character = this.#text[this.#offset];
      if (character === undefined) throw createYamlError('a bracket on this line is never closed', this.#text, start);
      if (isLineBreak(character)) this.#indentNextLine();
      else if (character === '#') this.#scanComment();
      else if ('[]{},:'.includes(character)) {
        if ('[{'.includes(character)) depth++;
        if (']}'.includes(character)) depth--;
        this.#offset++;
        isInPlainScalar = false;
      } else if (isInPlainScalar) this.#scanPlain(FLOW_PLAIN_END);
      else if (!this.#consume(PROPERTY) && !this.#scanQuoted() && !this.#scanAlias()) {
        this.#scanFlowPlain();
        isInPlainScalar = true;
      }
    } while (depth > 0);
    return true;
  }

  /** Directly before `,`, `]` or `}`, libyaml reads a single `-` and a trailing `:` as text. */
  #scanFlowPlain(): void {
    const start = this.#offset;
    this.#scanPlain(FLOW_PLAIN_END);
    const value = this.#text.slice(start, this.#offset);
    if ((value === '-' || value.endsWith(':')) && /[,\]}]/.test(this.#text.charAt(this.#offset))) {
      this.#addEdit(start, value.length, JSON.stringify(value));
    }
  }

  #scanPlain(end: RegExp): void {
    end.lastIndex = this.#offset + 1;
    this.#offset = end.exec(this.#text)?.index ?? this.#text.length;
  }

  #scanQuoted(): boolean {
    const text = this.#text;
    const start = this.#offset;
    const quote = text[start];
    if (quote !== '"' && quote !== "'") return false;
    for (this.#offset++; this.#offset < text.length;) {
      const [character, next] = [text[this.#offset], text[this.#offset + 1]];
      if (isLineBreak(character)) this.#indentNextLine();
      else if (quote === "'" ? character === "'" && next === "'" : character === '\\' && !isLineBreak(next)) {
        // libyaml has the escape \'.
        if (quote === '"' && next === "'") this.#addEdit(this.#offset, 1, '');
        this.#offset += 2;
      } else if (text[this.#offset++] === quote) return true;
    }
    throw createYamlError('a quote on this line is never closed', text, start);
  }

  /** In libyaml a `:` ends the name of an alias. */
  #scanAlias(): boolean {
    if (!this.#consume(ALIAS)) return false;
    if (this.#text[this.#offset] === ':') this.#addEdit(this.#offset, 0, ' ');
    return true;
  }

  /** libyaml needs no white space before a comment that follows a complete token. */
  #scanComment(): void {
    if (/\S/.test(this.#text.charAt(this.#offset - 1))) this.#addEdit(this.#offset, 0, ' ');
    this.#consume(REST_OF_LINE);
  }

  /** libyaml ignores the indentation of the lines that continue a flow collection or a quoted scalar. */
  #indentNextLine(): void {
    this.#lineStart = ++this.#offset;
    if (isLineBreak(this.#text[this.#offset])) return;
    while (this.#text[this.#offset] === ' ') this.#offset++;
    const missing = this.#parentColumn + 1 - (this.#offset - this.#lineStart);
    if (missing > 0) this.#addEdit(this.#offset, 0, ' '.repeat(missing));
  }

  #consume(pattern: RegExp): boolean {
    pattern.lastIndex = this.#offset;
    if (!pattern.test(this.#text)) return false;
    this.#offset = pattern.lastIndex;
    return true;
  }

  #addEdit(offset: number, deleteCount: number, text: string): void {
    this.#edits.push({ offset, deleteCount, text });
    this.#insertedLength += text.length;
    if (this.#insertedLength > MAX_INSERTED_LENGTH) {
      throw createYamlError('too many lines are indented less than their key', this.#text, offset);
    }
  }
}
