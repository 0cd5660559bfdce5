import { KubelingError } from '../support/errors.ts';
import { METRIC_TYPES, type MetricFamily, readNumber, type Sample, stripHistogramSuffix } from './sample.ts';

const NAME = '[a-zA-Z_:][\\w:]*';
const QUOTED = '"[^"\\\\]*(?:\\\\[^][^"\\\\]*)*"';
const COMMENT = new RegExp(`^#[ \\t]*(HELP|TYPE)[ \\t]+(${NAME}|${QUOTED})(?:[ \\t]+([^]*))?$`);
const LEADING_NAME = new RegExp(`^(${NAME})?[ \\t]*`);
/** A label, or a quoted metric name, which appears among the labels without a value. */
const IN_BRACES = new RegExp(`[ \\t]*(${NAME}|${QUOTED})[ \\t]*(?:=[ \\t]*(${QUOTED})[ \\t]*)?(?:,|(?=\\}))`, 'y');
const VALUE = /(?:[ \t]*\}|(?<=[ \t]))[ \t]*([^\s}]+)(?:[ \t]+(-?\d+))?$/y;
/** Matches a bucket's line up to its bound, and captures the family name and the other labels. */
const FIRST_BUCKET = /^(([\w:]+)_bucket\{(?:(.+),)?le=")[^"\\]*"\} \d+$/;
/** Matches the rest of a bucket's line, after the labels that it shares with the previous bucket. */
const BOUND_AND_COUNT = /[^"\\\n]*"\} \d+\n/y;

/**
 * Parses the Prometheus text format, skipping the families that `isSelected` rejects. About 90% of an apiserver's lines
 * are buckets that differ from the previous line only in `le`, and use a fast path.
 */
export function parseMetrics(text: string, isSelected: (family: string) => boolean = () => true): MetricFamily[] {
  const families = new Families();
  for (let start = 0, end = 0; start < text.length; start = end + 1) {
    end = findEndOfLine(text, start);
    const line = text.slice(start, end).trim();
    if (!line) continue;
    if (line.startsWith('#')) {
      families.describe(line);
      continue;
    }
    const leading = LEADING_NAME.exec(line) as RegExpExecArray;
    const family = leading[1] === undefined ? undefined : families.getFamilyForSample(leading[1]);
    if (family && !isSelected(family.name)) {
      end = findEndOfRun(text, end, `${leading[1]}{`);
      continue;
    }
    const sample = readSample(line, leading);
    if (!sample) throw createParseError(text, start, line);
    const { samples, type } = family ?? families.getFamilyForSample(sample.name);
    samples.push(sample);
    if (type === 'histogram') end = readRestOfSeries(text, end, line, sample, samples);
  }
  return families.listFamilies().filter(({ name }) => isSelected(name));
}

class Families {
  readonly #byName = new Map<string, MetricFamily>();

  listFamilies(): MetricFamily[] {
    return [...this.#byName.values()];
  }

  getFamilyForSample(sampleName: string): MetricFamily {
    const exactFamily = this.#byName.get(sampleName);
    if (exactFamily) return exactFamily;
    const parentFamily = this.#byName.get(stripHistogramSuffix(sampleName));
    return parentFamily?.type === 'histogram' || parentFamily?.type === 'summary'
      ? parentFamily
      : this.#getOrCreateFamily(sampleName);
  }

  describe(comment: string): void {
    const [, keyword, name, rest = ''] = COMMENT.exec(comment) ?? [];
    if (!name) return;
    const family = this.#getOrCreateFamily(unquote(name));
    if (keyword === 'HELP') family.help = unescapeText(rest);
    else family.type = METRIC_TYPES.find((type) => type === rest.toLowerCase()) ?? 'untyped';
  }

  #getOrCreateFamily(name: string): MetricFamily {
    const family = this.#byName.get(name) ?? { name, type: 'untyped', help: '', samples: [] };
    this.#byName.set(name, family);
    return family;
  }
}

function readSample(line: string, leading: RegExpExecArray): Sample | undefined {
  const labels: Record<string, string> = {};
  let name = leading[1];
  let position = leading[0].length;
  const braces = line[position] === '{';
  if (braces) {
    IN_BRACES.lastIndex = ++position;
    for (let match = IN_BRACES.exec(line); match; match = IN_BRACES.exec(line)) {
      const key = match[1] as string;
      if (match[2]) labels[unquote(key)] = unquote(match[2]);
      else if (name === undefined && key.startsWith('"')) name = unquote(key);
      else return undefined;
      position = IN_BRACES.lastIndex;
    }
  }
  VALUE.lastIndex = position;
  const tail = VALUE.exec(line);
  if (!name || !tail || braces !== tail[0].includes('}')) return undefined;
  const value = readNumber(tail[1] as string);
  if (value === undefined) return undefined;
  return tail[2] ? { name, labels, value, timestamp: Number(tail[2]) } : { name, labels, value };
}

/**
 * Parses the remaining buckets, the sum and the count of the series of `first`, if they have the layout of Go's client.
 * Returns the end offset of the last parsed line.
 */
function readRestOfSeries(text: string, firstEnd: number, line: string, first: Sample, into: Sample[]): number {
  const [, shared, stem, others = ''] = FIRST_BUCKET.exec(line) ?? [];
  if (!shared) return firstEnd;
  let end = firstEnd;
  while (hasAt(text, end + 1, shared)) {
    const bound = end + 1 + shared.length;
    BOUND_AND_COUNT.lastIndex = bound;
    if (!BOUND_AND_COUNT.test(text)) return end;
    end = BOUND_AND_COUNT.lastIndex - 1;
    const quote = text.indexOf('"', bound);
    const labels = { ...first.labels };
    labels.le = text.slice(bound, quote);
    into.push({ name: first.name, labels, value: Number(text.slice(quote + 3, end)) });
  }
  const { le: _, ...labels } = first.labels;
  for (const name of [`${stem}_sum`, `${stem}_count`]) {
    const series = `${name}{${others}} `;
    if (!hasAt(text, end + 1, series)) break;
    const lineEnd = findEndOfLine(text, end + 1);
    const value = readNumber(text.slice(end + 1 + series.length, lineEnd));
    if (value === undefined) break;
    into.push({ name, labels, value });
    end = lineEnd;
  }
  return end;
}

/** Returns the end offset of the consecutive lines that begin with `prefix`. */
function findEndOfRun(text: string, firstEnd: number, prefix: string): number {
  let end = firstEnd;
  while (hasAt(text, end + 1, prefix)) end = findEndOfLine(text, end + 1);
  return end;
}

/** Faster than `startsWith`, which compares one character at a time. */
const hasAt = (text: string, start: number, part: string) => text.slice(start, start + part.length) === part;

function findEndOfLine(text: string, start: number): number {
  const end = text.indexOf('\n', start);
  return end < 0 ? text.length : end;
}

const unquote = (token: string) => (token[0] === '"' ? unescapeText(token.slice(1, -1)) : token);

const unescapeText = (text: string) =>
  text.includes('\\') ? text.replace(/\\([\\"n])/g, (_, character) => (character === 'n' ? '\n' : character)) : text;

function createParseError(text: string, start: number, line: string): KubelingError {
  const number = text.slice(0, start).split('\n').length;
  return new KubelingError(
    `line ${number} is not in the Prometheus text format: ${JSON.stringify(line.slice(0, 100))}`,
  );
}
