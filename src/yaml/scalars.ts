// Plain scalars as kubectl resolves them (go.yaml.in/yaml/v2, resolve.go): `yes` and `0644` as in YAML 1.1, but dates
// and `22:22` are strings.

/** A bigint is an int64 that a double cannot represent exactly. */
export type Scalar = string | number | bigint | boolean | null;

const mapSpellings = (words: string[], value: Scalar) =>
  words.flatMap((word) =>
    [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)].map((each) => [each, value] as const),
  );

const KEYWORDS = new Map<string, Scalar>([
  ...mapSpellings(['y', 'yes', 'on', 'true'], true),
  ...mapSpellings(['n', 'no', 'off', 'false'], false),
  ...mapSpellings(['', '~', 'null'], null),
]);
const MAX_KEYWORD_LENGTH = 5;

const NUMBER_START = /^[-+.\d]/;
const INTEGER = /^[-+]?(?:0|[1-9]\d{0,19}|0o?[0-7]{1,64}|0x[\da-f]{1,64}|0b[01]{1,128})$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const NON_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

/** Returns NaN for `.inf` and `.nan`, which JSON cannot represent. */
export function resolvePlainScalar(source: string): Scalar {
  const keyword = source.length > MAX_KEYWORD_LENGTH ? undefined : KEYWORDS.get(source);
  if (keyword !== undefined) return keyword;
  if (!NUMBER_START.test(source)) return source;
  if (NON_FINITE.test(source)) return Number.NaN;
  // After a leading dot, an underscore is valid only between digits.
  const digits = source.replace(source[0] === '.' ? /(?<=\d)_(?=\d)/g : /_/g, '');
  return parseInteger(digits) ?? (FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : source);
}

function parseInteger(digits: string): number | bigint | undefined {
  if (!INTEGER.test(digits)) return undefined;
  const magnitude = BigInt(digits.replace(/^[-+]/, '').replace(/^0(?=\d)/, '0o'));
  const value = digits[0] === '-' ? -magnitude : magnitude;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  if (BigInt.asIntN(64, value) === value) return value;
  return /^\d/.test(digits) && BigInt.asUintN(64, value) === value ? Number(value) : undefined;
}

/** A bigint becomes raw JSON, which `JSON.stringify` writes with all of its digits. */
export const toJsonValue = (value: Scalar): unknown =>
  typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value;

/** Converts a resolved key to a string. kubectl formats a float as Go's `%g` does a float32. */
export function formatKey(value: Scalar, source: string): string {
  if (typeof value !== 'number' || INTEGER.test(source.replaceAll('_', ''))) return String(value);
  let fractionDigits = 0;
  while (fractionDigits < 8 && Math.fround(Number(value.toExponential(fractionDigits))) !== Math.fround(value)) {
    fractionDigits++;
  }
  const shortest = Math.fround(value).toExponential(fractionDigits);
  const exponent = Number(shortest.split('e')[1]);
  return exponent < -4 || exponent >= 6
    ? shortest.replace(/e(?<sign>[-+])(?<digit>\d)$/, 'e$<sign>0$<digit>')
    : String(Number(shortest));
}
