import ms, { type StringValue } from 'ms';

export const MIB = 1024 * 1024;

const DURATION_PART = /\d+(?:\.\d+)?(?:ms|s|m|h)/g;
export const DURATION_PATTERN = new RegExp(`^(0|(${DURATION_PART.source})+)$`);

/** Converts text that matches `DURATION_PATTERN`, such as 90s or 1m30s, to milliseconds. */
export const parseDuration = (text: string): number =>
  (text.match(DURATION_PART) ?? []).reduce((sum, part) => sum + ms(part as StringValue), 0);

export const QUANTITY_PATTERN = /^(\d+(?:\.\d*)?|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?\d+)?$/;

const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** Parses a Kubernetes quantity such as 500m or 4Gi. Returns NaN for invalid input. */
export function parseQuantity(quantity: string): number {
  const [, digits, suffix = ''] = QUANTITY_PATTERN.exec(quantity) ?? [];
  if (BINARY_SUFFIXES.includes(suffix)) return Number(digits) * 1024 ** (BINARY_SUFFIXES.indexOf(suffix) + 1);
  const suffixIndex = DECIMAL_SUFFIXES.indexOf(suffix);
  return Number(suffixIndex < 0 ? quantity : `${digits}e${3 * (suffixIndex - 3)}`);
}
