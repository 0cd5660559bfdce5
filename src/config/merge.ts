import { isRecord } from '../support/records.ts';

/**
 * Merges `top` over `base`, but only at the fields present in `given`: the other fields of `top` are defaults, which
 * must not override `base`. Maps are merged, and all other values are replaced.
 */
export function mergeLayers<T>(base: T, top: T, given: unknown = top): T {
  if (!isRecord(base) || !isRecord(top) || !isRecord(given)) return top;
  const merged = Object.keys(given)
    .filter((key) => given[key] !== undefined)
    .map((key) => [key, mergeLayers(Object.hasOwn(base, key) ? base[key] : undefined, top[key], given[key])]);
  return { ...base, ...Object.fromEntries(merged) };
}
