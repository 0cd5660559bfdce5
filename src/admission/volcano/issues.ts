/** Returns the messages of the violated rules, from a list of `condition && message`. */
export const collectIssues = (...results: unknown[]): string[] => results.flat().filter((each) => each) as string[];

/** The values that occur more than once. */
export function findDuplicates<T>(values: T[]): T[] {
  const seen = new Set<T>();
  return [...new Set(values.filter((value) => seen.size === seen.add(value).size))];
}
