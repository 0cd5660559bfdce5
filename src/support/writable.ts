import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';

/** Returns `directory` or its nearest existing ancestor. Throws the system error if that is not writable. */
export function findWritableAncestor(directory: string): string {
  if (!existsSync(directory) && directory !== dirname(directory)) return findWritableAncestor(dirname(directory));
  // The trailing slash makes the check fail for a regular file.
  accessSync(`${directory}/`, constants.W_OK);
  return directory;
}
