// Flags in extraArgs that need more than being passed on.

import { existsSync, statSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../support/names.ts';
import { isRecord } from '../support/records.ts';
import type { FieldPath } from '../yaml/document.ts';
import { getValueAtPath, withValueAtPath } from './field-path.ts';
import type { Settings } from './schema/cluster.ts';
import { BUILT_IN_COMPONENTS } from './schema/control-plane.ts';
import { resolveUserPath } from './schema/path.ts';
import type { ValidationIssue } from './validation.ts';

const INPUT_FLAG = /(file|config|certificate|certificate-authority|client-key|[.-]conf|filepath-\w+)$/;
const OUTPUT_FILE_FLAG = /(^|-)log[-_](path|file)$/;
const OUTPUT_DIRECTORY_FLAG = /[-_]dir$/;
/** These match INPUT_FLAG, but their value is not a path. */
const NOT_PATH_FLAGS = ['runtime-config'];
const EXPLICITLY_RELATIVE = /^(\.\.?|~)[/\\]/;

/** Flags whose value kubeling itself depends on, and the setting that each is equivalent to. */
const EQUIVALENT_SETTINGS: [component: string, flag: string, setting: string[]][] = [
  [APISERVER, 'secure-port', ['components', APISERVER, 'port']],
  [APISERVER, 'service-cluster-ip-range', ['networking', 'serviceSubnet']],
  [CONTROLLER_MANAGER, 'secure-port', ['components', CONTROLLER_MANAGER, 'port']],
  [SCHEDULER, 'secure-port', ['components', SCHEDULER, 'port']],
  [SCHEDULER, 'config', ['components', SCHEDULER, 'config']],
];

/** Returns a copy of an unvalidated config in which those flags have become their settings. */
export function convertFlagsToSettings(config: unknown): unknown {
  return EQUIVALENT_SETTINGS.reduce((converted, [component, flag, setting]) => {
    const parent = ['components', component, 'extraArgs'];
    const extraArgs = getValueAtPath(converted, parent);
    const key = isRecord(extraArgs) && [flag, `--${flag}`].find((each) => extraArgs[each]);
    if (!key) return converted;
    const { [key]: given, ...remaining } = extraArgs;
    const value = [given].flat().at(-1);
    // Port 0 turns serving off, which the setting cannot express.
    if (flag === 'secure-port' && !Number(value)) return converted;
    // A path that does not exist on this machine is one in the container.
    if (flag === 'config' && isAbsolute(String(value)) && !existsSync(String(value))) return converted;
    const withoutFlag = withValueAtPath(converted, parent, remaining);
    return withValueAtPath(withoutFlag, setting, flag === 'secure-port' ? Number(value) : value);
  }, config);
}

/** kubeling's clients verify each component's serving certificate against the cluster's CA, so it cannot be replaced. */
export function validateServingFlags({ components }: Pick<Settings, 'components'>): ValidationIssue[] {
  const problem =
    "would replace the certificate that the cluster's clients verify. Use tls-sni-cert-key for your own names";
  return [APISERVER, CONTROLLER_MANAGER, SCHEDULER].flatMap((name) =>
    Object.entries(components[name]?.extraArgs ?? {})
      .filter(([flag, value]) => /^(--)?tls-cert-file$/.test(flag) && value !== null)
      .map(([flag]) => ({ path: ['components', name, 'extraArgs', flag], problem })),
  );
}

/**
 * Makes the relative paths in extraArgs absolute, in place. An input file is added to `inputFiles`. On the docker runtime,
 * a directory, or the directory of an output file, is mounted. `getDirectory` returns the base directory of a field.
 */
export function resolveFlagPaths(
  { components, runtime }: Pick<Settings, 'components' | 'runtime'>,
  getDirectory: (path: FieldPath) => string,
): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  for (const [name, component] of Object.entries(components)) {
    const { extraArgs = {} } = component ?? {};
    // The flags of a custom program are unknown, and may be relative to its working directory.
    const isKnown = BUILT_IN_COMPONENTS.includes(name) || component?.kind === 'scheduler';
    for (const [flag, given] of Object.entries(extraArgs)) {
      if (!component || given === null || NOT_PATH_FLAGS.some((each) => flag.endsWith(each))) continue;
      const path = ['components', name, 'extraArgs', flag];
      const isOutput = isKnown && (OUTPUT_FILE_FLAG.test(flag) || OUTPUT_DIRECTORY_FLAG.test(flag));
      const resolveValue = (value: string) => {
        if (['', '-'].includes(value) || isAbsolute(value) || value.startsWith('/')) return value;
        const isPath = isOutput || (isKnown && INPUT_FLAG.test(flag));
        if (!isPath && !EXPLICITLY_RELATIVE.test(value)) return value;
        const absolute = resolveUserPath(getDirectory(path), value);
        const stats = statSync(absolute, { throwIfNoEntry: false });
        if (!stats && !isOutput) {
          if (isPath) issues.push({ path, problem: `names ${absolute}, which does not exist` });
          return value;
        }
        if (!isOutput && stats?.isFile()) component.inputFiles = [...(component.inputFiles ?? []), absolute];
        else if (runtime === 'kubernetes') {
          issues.push({ path, problem: `names ${absolute}, which a pod cannot reach. Use a path in the container` });
        } else if (runtime === 'docker') {
          const hostPath = OUTPUT_FILE_FLAG.test(flag) ? dirname(absolute) : absolute;
          const others = component.mounts?.filter(({ mountPath }) => mountPath !== hostPath) ?? [];
          component.mounts = [...others, { hostPath, mountPath: hostPath, readOnly: !isOutput }];
        }
        return absolute;
      };
      extraArgs[flag] = Array.isArray(given) ? given.map(resolveValue) : resolveValue(given);
    }
  }
  return issues;
}
