import { parseQuantity } from '../../support/units.ts';
import type { JobSpec } from './api.ts';

const MUTABLE = 'minAvailable, priorityClassName, and the replicas and minAvailable of tasks';

export function validateJobUpdate(old: JobSpec, spec: JobSpec): string[] {
  if ((old.tasks?.length ?? 0) !== (spec.tasks?.length ?? 0)) return ['spec.tasks cannot gain or lose a task'];
  const changed = listChangedFields(getImmutableFields(old), getImmutableFields(spec), 'spec');
  return changed.length ? [`${changed.join(', ')} cannot change. An update may change only ${MUTABLE}`] : [];
}

function getImmutableFields({
  minAvailable: _,
  priorityClassName: __,
  tasks,
  volumes,
  plugins = {},
  ...rest
}: JobSpec) {
  return {
    ...rest,
    // Compared as text, because a plugin without arguments differs from an absent plugin.
    plugins: Object.fromEntries(Object.entries(plugins).map(([name, args]) => [name, JSON.stringify(args)])),
    tasks: tasks?.map(({ replicas: _, minAvailable: __, ...task }) => task),
    volumes: volumes?.map((volume) => (volume.volumeClaim ? { ...volume, volumeClaimName: undefined } : volume)),
  };
}

const isNested = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** Ignores the changes of a Go client's round trip: empty fields, omitted zeros, 1000m as 1. */
function listChangedFields(before: unknown, after: unknown, field: string): string[] {
  if (isNested(before ?? after) && isNested(after ?? before)) {
    const [from, to] = [before ?? {}, after ?? {}] as Record<string, unknown>[];
    const getChildPath = (key: string) => (Array.isArray(before ?? after) ? `${field}[${key}]` : `${field}.${key}`);
    return Object.keys({ ...from, ...to }).flatMap((key) =>
      listChangedFields(from?.[key], to?.[key], getChildPath(key)),
    );
  }
  const isSame =
    (before ?? '') === (after ?? '') ||
    (after === undefined && !before) ||
    (/\.(requests|limits)\./.test(field) && parseQuantity(String(before)) === parseQuantity(String(after)));
  return isSame ? [] : [field];
}
