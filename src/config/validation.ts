import type * as z from 'zod';
import { UsageError } from '../support/errors.ts';
import { escapeSingleLine } from '../support/escape.ts';
import { findSimilarWord, formatSuggestion } from '../support/suggest.ts';
import type { FieldPath } from '../yaml/document.ts';

export interface ValidationIssue {
  path: FieldPath;
  /** The predicate of a sentence whose subject is the field path. */
  problem: string;
  /** Set if the value has the wrong type. */
  expectedType?: string;
}

export const MAX_ISSUES_SHOWN = 50;
const MAX_LINE_LENGTH = 1000;

export const formatFieldPath = (path: FieldPath): string =>
  path
    .map((step, index) =>
      typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${escapeSingleLine(String(step))}`,
    )
    .join('');

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of fields',
  record: 'a map',
};

/** Formats a zod issue as a `problem`. A message in the schema takes precedence. */
const describeZodIssue: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is missing';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, not ${JSON.stringify(issue.input)?.slice(0, 40)}`;
    case 'invalid_value':
      return `cannot be ${JSON.stringify(issue.input)}. ${formatSuggestion(String(issue.input), issue.values.map(String))}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      return `must be at most ${issue.maximum}`;
    case 'invalid_union':
      return `cannot be ${JSON.stringify(issue.input)?.slice(0, 40)}`;
    case 'unrecognized_keys': {
      const valid = Object.keys((issue.inst as z.ZodObject).shape).filter((key) => !key.startsWith('$'));
      const keys = issue.keys.slice(0, MAX_ISSUES_SHOWN);
      // The list of all valid fields is long, so only the first error without a similar field has it.
      const repeated = keys.filter((key) => !findSimilarWord(key, valid)).slice(1);
      return keys
        .map((key) => `is not a known field.${repeated.includes(key) ? '' : ` ${formatSuggestion(key, valid)}`}`)
        .join('\n');
    }
    default:
      return undefined;
  }
};

function convertZodIssue(issue: z.core.$ZodIssue, parent: FieldPath = []): ValidationIssue[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const problems = issue.message.split('\n');
    return issue.keys.map((key, index) => ({
      path: [...path, key],
      problem: problems[index] ?? 'is not a known field',
    }));
  }
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => convertZodIssue(inner, path));
  if (issue.code === 'invalid_union') {
    // If exactly one union member has the value's type, its issues are more specific.
    const matchingType = issue.errors.filter(
      (all) => !all.some((one) => one.code === 'invalid_type' && !one.path.length),
    );
    if (matchingType.length === 1) return matchingType.flat().flatMap((inner) => convertZodIssue(inner, path));
  }
  return [{ path, problem: issue.message, ...(issue.code === 'invalid_type' && { expectedType: issue.expected }) }];
}

export function validateSchema<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
): { output?: z.output<Schema>; issues: ValidationIssue[] } {
  try {
    const { data, error } = schema.safeParse(value, { error: describeZodIssue });
    return { output: data, issues: error?.issues.flatMap((issue) => convertZodIssue(issue)) ?? [] };
  } catch (error) {
    // zod spreads its issues into an argument list.
    if (error instanceof RangeError) return { issues: [{ path: [], problem: 'has too many errors to list' }] };
    throw error;
  }
}

export const formatIssue = ({ path, problem }: ValidationIssue): string =>
  `${formatFieldPath(path) || 'it'} ${problem}${/[.?]$/.test(problem) ? '' : '.'}`;

/** `lines` may be only the first of `count` errors. */
export function createValidationError(subject: string, lines: string[], count = lines.length): UsageError {
  const shown = lines
    .slice(0, MAX_ISSUES_SHOWN)
    .map((line) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line));
  if (count > shown.length) shown.push(`and ${count - shown.length} more`);
  const headline = count === 1 ? 'There is an error' : `There are ${count} errors`;
  return new UsageError([`${headline} in ${subject}:`, ...shown].join('\n  '));
}

/** Validates a library argument, and reports all issues at once. `subject` names it, such as "the pod rule". */
export function parseOrThrow<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject: string,
): z.output<Schema> {
  const { output, issues } = validateSchema(schema, value);
  if (issues.length) throw createValidationError(subject, issues.map(formatIssue));
  return output as z.output<Schema>;
}
