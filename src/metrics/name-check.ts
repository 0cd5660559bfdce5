import { closest, distance } from 'fastest-levenshtein';
import { UsageError } from '../support/errors.ts';
import { listLabelledMetricNames } from './labelled-names.ts';
import { stripHistogramSuffix } from './sample.ts';

/** For a component with unknown metrics, a name within this edit distance of a scraped one counts as a typo. */
const MAX_TYPO_DISTANCE = 2;

/** Throws unless `name`, which the scrape lacks, can be a metric of `component` that has no sample yet. */
export function assertPossibleMetricName(component: string, name: string, scrapedNames: string[]): void {
  const labelledNames = listLabelledMetricNames(component);
  const family = stripHistogramSuffix(name);
  // A scraped family has all of its series, so a suffix that it lacks is an error.
  if (labelledNames?.includes(name) || (labelledNames?.includes(family) && !scrapedNames.includes(family))) return;
  const candidates = [...scrapedNames, ...(labelledNames ?? [])];
  const nearest = candidates.length ? closest(name, candidates) : undefined;
  const isTypo = candidates.some((each) => Math.min(distance(name, each), distance(family, each)) <= MAX_TYPO_DISTANCE);
  if (!labelledNames && !isTypo) return;
  throw new UsageError(
    `${component} has no metric ${name}.${nearest ? ` Did you mean ${nearest}?` : ''}\n` +
      'If the name is correct and the metric has no sample yet, test has(name) first.',
  );
}
