/** Control characters other than tab and line feed, and the bidirectional overrides, which reorder displayed text. */
const CONTROL_CHARACTERS = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Returns the `\uXXXX` form of a character, which JSON and YAML also accept. */
export const toUnicodeEscape = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Escapes the characters that a terminal would interpret. Tabs and line breaks are preserved. */
export const escapeControlCharacters = (text: string): string =>
  text.replaceAll('\r\n', '\n').replace(CONTROL_CHARACTERS, toUnicodeEscape);

/** Also escapes tabs and line breaks, for a name or a table cell. */
export const escapeSingleLine = (text: string): string =>
  escapeControlCharacters(text.replace(/[\t\n]/g, toUnicodeEscape));
