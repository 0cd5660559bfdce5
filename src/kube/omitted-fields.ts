// Removes omitted fields in a merge patch, as server-side apply would. The sets of fields are in the FieldsV1 format.
import { isRecord } from '../support/records.ts';

export interface FieldSet {
  [element: string]: FieldSet;
}

const FIELD_PREFIX = 'f:';

const selectChildSets = (sets: FieldSet[], element: string): FieldSet[] => sets.flatMap((set) => set[element] ?? []);

/** Returns `value` with null for each field that it omits, that `ownSets` have, and that `otherSets` do not. */
export function nullifyOmittedFields(
  value: Record<string, unknown>,
  ownSets: FieldSet[],
  otherSets: FieldSet[],
): Record<string, unknown> {
  const patch = new Map(Object.entries(value));
  for (const element of new Set(ownSets.flatMap(Object.keys))) {
    if (!element.startsWith(FIELD_PREFIX)) continue;
    const name = element.slice(FIELD_PREFIX.length);
    const [own, others] = [selectChildSets(ownSets, element), selectChildSets(otherSets, element)];
    const child = patch.get(name);
    if (isRecord(child)) {
      patch.set(name, nullifyOmittedFields(child, own, others));
    } else if (child === undefined) {
      const removal = others.length ? nullifyOmittedFields({}, own, others) : null;
      if (!removal || Object.keys(removal).length) patch.set(name, removal);
    }
  }
  return Object.fromEntries(patch);
}
