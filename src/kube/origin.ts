import { escapeSingleLine } from '../support/escape.ts';
import type { KubeObject } from './objects.ts';

/** Keys a non-enumerable property, which serialization and comparison ignore. */
const ORIGIN = Symbol('origin');

/** Records on `object` the file and line from which it was parsed. */
export const setObjectOrigin = (object: KubeObject, origin: string): KubeObject =>
  Object.defineProperty(object, ORIGIN, { value: origin });

/** Returns text such as `Deployment web (deploy/web.yaml:12)`. */
export function describeObject(object: KubeObject & { [ORIGIN]?: string }): string {
  const { name, namespace, generateName } = object.metadata as KubeObject['metadata'] & { generateName?: string };
  const origin = object[ORIGIN];
  return escapeSingleLine(
    `${object.kind} ${namespace ? `${namespace}/` : ''}${name ?? generateName}${origin ? ` (${origin})` : ''}`,
  );
}
