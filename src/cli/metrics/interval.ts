import { UsageError } from '../../support/errors.ts';
import { DURATION_PATTERN, parseDuration } from '../../support/units.ts';

export function parseInterval(text: string): number {
  const ms = DURATION_PATTERN.test(text) ? parseDuration(text) : 0;
  if (ms >= 100 && ms <= 3_600_000) return ms;
  throw new UsageError(`--interval must be a duration from 100ms to 1h, such as 500ms or 5s, not "${text}".`);
}
