import { statSync, unwatchFile, watchFile } from 'node:fs';
import { admissionConfSchema, type ResourceGroup } from '../config/schema/admission.ts';
import { createValidationError, formatIssue, validateSchema } from '../config/validation.ts';
import { getErrorMessage } from '../support/errors.ts';
import { MIB } from '../support/units.ts';
import { readUserFile } from '../support/user-file.ts';
import { type FieldPath, parseYamlDocument } from '../yaml/document.ts';

const getScalarMode = (path: FieldPath) =>
  path.some((step) => ['resourceGroup', 'labels', 'value'].includes(String(step))) ? 'text' : 'strict';

/** Returns undefined for a file with no content. */
export function parseConf(text: string, file: string): ResourceGroup[] | undefined {
  const { value, getLine } = parseYamlDocument(text, file, { getScalarMode });
  if (value === undefined) return undefined;
  // A key with a null value is treated as absent.
  const withoutNulls = JSON.parse(JSON.stringify(value), (_, field) => field ?? undefined);
  const { output, issues } = validateSchema(admissionConfSchema, withoutNulls);
  if (output) return output.resourceGroups;
  const lines = issues.map((issue) => `${file}:${getLine(issue.path)}: ${formatIssue(issue)}`);
  throw createValidationError('the admission conf', lines);
}

export interface WatchedConf {
  groups(): Promise<ResourceGroup[]>;
  close(): void;
}

/**
 * Reads an admission conf, and reloads it on change. An invalid edit is logged, and the last valid conf stays in use.
 */
export async function watchConf(file: string, log: (line: string) => void): Promise<WatchedConf> {
  // An empty file means no groups, but is never the fallback: editors truncate a file before they write it.
  let lastValid: ResourceGroup[] = [];
  const loadConf = async () => {
    const groups = parseConf(await readUserFile(file, MIB), file);
    lastValid = groups ?? lastValid;
    log(`Read ${groups?.length ?? 0} resource group${groups?.length === 1 ? '' : 's'} from ${file}.`);
    return groups ?? [];
  };
  const logInvalidConf = (error: unknown) => {
    log(`${getErrorMessage(error)}\nThe last good resource groups stay in force.`);
    return lastValid;
  };

  let seen = getFileVersion(file);
  let current = Promise.resolve(await loadConf());
  // Each review also checks the file, so the new rules apply to a pod that is created right after an edit.
  const groups = () => {
    const now = getFileVersion(file);
    if (now !== seen) current = current.then(loadConf).catch(logInvalidConf);
    seen = now;
    return current;
  };
  watchFile(file, { interval: 250, persistent: false }, groups);
  return { groups, close: () => unwatchFile(file, groups) };
}

function getFileVersion(file: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(file, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return 'unreadable';
  }
}
