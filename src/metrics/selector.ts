import { UsageError } from '../support/errors.ts';
import { getLabel, type Sample } from './sample.ts';

/** A label value, a list of alternatives, a regular expression or a predicate. */
export type LabelMatcher = string | number | readonly (string | number)[] | RegExp | ((value: string) => boolean);

/** Every entry must match. */
export type LabelSelector = Readonly<Record<string, LabelMatcher>>;

export const createExclusionMatcher =
  (...values: string[]) =>
  (value: string): boolean =>
    !values.includes(value);

/** Filters the samples of one metric name. */
export function selectSamples(samples: Sample[], selector: LabelSelector): Sample[] {
  let selected = [...samples];
  for (const [label, matcher] of Object.entries(selector)) {
    const matches = compileMatcher(matcher);
    if (!matches('')) requireLabel(samples, label);
    selected = selected.filter(({ labels }) => matches(getLabel(labels, label)));
  }
  return selected;
}

/** A misspelled label would select nothing, so that any upper-bound assertion would pass. */
function requireLabel(samples: Sample[], label: string): void {
  const [first] = samples;
  if (!first || samples.some(({ labels }) => Object.hasOwn(labels, label))) return;
  const known = Object.keys(first.labels).join(', ');
  throw new UsageError(`${first.name} has no label "${label}". ${known ? `It has: ${known}.` : 'It has none.'}`);
}

function compileMatcher(matcher: LabelMatcher): (value: string) => boolean {
  if (typeof matcher === 'function') return matcher;
  if (matcher instanceof RegExp) return (value) => value.search(matcher) >= 0;
  const values = [matcher].flat().map(String);
  return (value) => values.includes(value);
}
