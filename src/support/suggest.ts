import { closest, distance } from 'fastest-levenshtein';

export function findSimilarWord(word: string, valid: readonly string[]): string | undefined {
  if (valid.length === 0) return undefined;
  const nearest = closest(word, valid);
  if (distance(word.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, word.length / 3)) return nearest;
  return valid.find((each) => word.length > 3 && each.toLowerCase().includes(word.toLowerCase()));
}

/** Returns a sentence that suggests the closest valid word, or lists all of them if none is similar. */
export function formatSuggestion(word: string, valid: readonly string[]): string {
  if (valid.length === 0) return 'Remove it.';
  const similar = findSimilarWord(word, valid);
  return similar ? `Did you mean ${similar}?` : `Use one of: ${valid.join(', ')}.`;
}
