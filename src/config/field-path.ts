import type { FieldPath } from '../yaml/document.ts';

export const getValueAtPath = (value: unknown, path: FieldPath): unknown =>
  path.reduce((inner, step) => (inner as Record<PropertyKey, unknown> | undefined)?.[step], value);

/** Returns a copy of `root` with `value` at `path`. Missing maps are created, and unchanged parts are shared. */
export function withValueAtPath(root: unknown, [step, ...rest]: FieldPath, value: unknown): unknown {
  if (step === undefined) return value;
  const child = withValueAtPath(getValueAtPath(root, [step]), rest, value);
  return Array.isArray(root) ? root.with(Number(step), child) : { ...(root as object), [step]: child };
}
