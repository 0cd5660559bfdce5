import { getSortedEntries } from '../support/records.ts';

/** A list repeats its flag. Undefined and null omit it. */
export type Flags = Record<string, string | number | boolean | string[] | undefined | null>;

/** Flags whose value is a list of `NAME=VALUE` pairs. A later layer overrides single pairs, not the whole list. */
const PAIR_LIST_FLAGS = ['feature-gates', 'runtime-config'];

export const stripDashes = (flag: string): string => flag.replace(/^--?/, '');

/** Returns sorted arguments. Each layer replaces the flags that it names in the preceding layers. */
export function renderFlags(...layers: (Flags | undefined)[]): string[] {
  const flags = new Map<string, Flags[string]>();
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const flag = stripDashes(name);
    const isMerged = PAIR_LIST_FLAGS.includes(flag) && value && flags.get(flag);
    flags.set(flag, isMerged ? formatPairList(parsePairList([flags.get(flag), value].flat().join(','))) : value);
  }
  return getSortedEntries(Object.fromEntries(flags)).flatMap(([flag, value]) =>
    [value ?? []].flat().map((each) => `--${flag}=${each}`),
  );
}

/** Parses `A=true,B=false`. The last pair with a name wins. */
export function parsePairList(list: string): Record<string, string> {
  const pairs = list.split(',').filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [name = '', ...value] = pair.split('=');
      return [name.trim(), value.join('=').trim()];
    }),
  );
}

/** Returns `A=true,B=false` in sorted order, or undefined for no pairs. */
export const formatPairList = (pairs: Record<string, string | boolean> = {}): string | undefined =>
  formatCommaList(getSortedEntries(pairs).map(([name, value]) => `${name}=${value}`));

export const formatCommaList = (items: string[] = []): string | undefined => items.join(',') || undefined;

/** Returns the effective value of a flag, whether from a default or from extraArgs. */
export const getFlagValue = (spec: { args: string[] } | undefined, flag: string): string | undefined =>
  spec?.args.findLast((arg) => arg.startsWith(`--${flag}=`))?.slice(flag.length + 3);

/** Returns the value that the user set for a flag in extraArgs. */
export const getUserFlag = ({ extraArgs }: { extraArgs?: Flags }, flag: string): string | undefined =>
  getFlagValue({ args: renderFlags(extraArgs) }, flag);

/** Parses a boolean flag as Go does. */
export const parseBooleanFlag = (value: string | undefined): boolean | undefined =>
  value === undefined ? undefined : /^(1|t|true)$/i.test(value);
