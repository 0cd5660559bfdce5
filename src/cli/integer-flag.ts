import { UsageError } from '../support/errors.ts';

export function parseIntegerFlag(flag: string, value: string): number {
  if (!/^\d+$/.test(value)) throw new UsageError(`--${flag} takes a whole number, not ${JSON.stringify(value)}.`);
  return Number(value);
}
