import type { ComponentExit } from '../../spec/runtime.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { ComponentExitError } from '../../support/error-classes.ts';
import { appendErrorMessage, indentLines } from '../../support/errors.ts';
import type { ControlPlane } from '../control-plane.ts';
import { readLogText } from '../logs.ts';

const EXIT_STATUS_TIMEOUT_MS = 3000;
const LINES_READ = 600;
const LINES_SHOWN = 10;
const CRASH_SIGNALS = ['SIGSEGV', 'SIGILL', 'SIGBUS', 'SIGTRAP'];
/** How Go and Node.js programs log the reason for their exit. */
const FATAL_LINE_PATTERN =
  /^(\w*Error\b|error:|panic:|fatal\b|F\d{4} |flag provided but not|invalid (boolean )?value )|"command failed"|"level":"(fatal|panic)"| C \| /;

/** Returns the last fatal line of a component's log, or else its last lines. */
async function findFatalLogLine(controlPlane: ControlPlane, component: string): Promise<string> {
  // The exit must be reported even if the component has no log.
  const log = await readLogText(controlPlane, component, { tail: LINES_READ }).catch(
    logIgnoredError(`Reading the log of ${component}`),
  );
  const lines = (log ?? '').split('\n').filter((line) => line.trim());
  const fatalLine = lines.findLast((line) => FATAL_LINE_PATTERN.test(line));
  return (fatalLine ? [fatalLine] : lines.slice(-LINES_SHOWN)).map((line) => line.slice(0, 1000)).join('\n');
}

/** Returns the component's log output for a failure, and the setting that may have caused it. */
export async function describeComponentFailure(
  controlPlane: ControlPlane,
  component: string,
  detail?: string,
): Promise<string> {
  const output = detail ?? (await findFatalLogLine(controlPlane, component));
  return [output && indentLines(output), findOffendingSetting(controlPlane, component, output)]
    .filter(Boolean)
    .join('\n');
}

function formatExit({ exitCode, signal, reason }: ComponentExit): string {
  if (reason) return reason;
  if (signal) return `was killed by ${signal}`;
  return exitCode === undefined ? 'exited' : `exited with code ${exitCode}`;
}

/** `when` completes the first sentence, as `while starting` does. */
export async function createExitError(
  controlPlane: ControlPlane,
  component: string,
  exit: ComponentExit,
  when: string,
): Promise<ComponentExitError> {
  const headline = `${component} ${formatExit(exit)}${exit.detail ? ':' : ` ${when}.`}`;
  const explanation = await describeComponentFailure(controlPlane, component, exit.detail);
  const location = controlPlane.record.artifacts[component]?.location;
  const hint =
    CRASH_SIGNALS.includes(exit.signal ?? '') &&
    location &&
    `${location} may be damaged. Replace it, or delete it if it is in the cache.`;
  return new ComponentExitError([headline, explanation, hint].filter(Boolean).join('\n'), component, exit);
}

/** For a component that is not running. A paused container has no exit status, nor has a pod that was restarted. */
export function readExitStatus({ runtime }: ControlPlane, component: string): Promise<ComponentExit | undefined> {
  const timeout = AbortSignal.timeout(EXIT_STATUS_TIMEOUT_MS);
  return runtime.waitForExit(component, timeout).catch((error) => {
    if (!timeout.aborted) throw error;
    return undefined;
  });
}

/** `exit` is the result of `readExitStatus`. */
export async function createNotRunningError(
  controlPlane: ControlPlane,
  component: string,
  exit: ComponentExit | undefined,
  when: string,
): Promise<ComponentExitError> {
  const error = await createExitError(controlPlane, component, exit ?? { reason: 'stopped running' }, when);
  if (!exit) appendErrorMessage(error, 'It reported no exit status. If its container is paused, unpause it.');
  return error;
}

/** Returns `FIELD in FILE`, or undefined if the user did not set `field`. */
export const describeSettingOrigin = ({ settings }: ControlPlane, field: string): string | undefined =>
  settings.origins[field] && `${field} in ${settings.origins[field]}`;

function findOffendingSetting(controlPlane: ControlPlane, component: string, output: string): string | undefined {
  const { components, featureGates } = controlPlane.settings;
  const overrides = components[component] ?? {};
  const describeOrigin = (field: string) => describeSettingOrigin(controlPlane, `components.${component}.${field}`);
  const isMentioned = (names: object = {}, prefix = '') =>
    Object.keys(names).some((name) =>
      new RegExp(`${prefix}${RegExp.escape(name.replace(/^-+/, ''))}(?![\\w-])`).test(output),
    );
  if (isMentioned(overrides.extraArgs, '-')) return `The flag comes from ${describeOrigin('extraArgs')}.`;
  if (isMentioned(overrides.featureGates)) return `The gate comes from ${describeOrigin('featureGates')}.`;
  if (isMentioned(featureGates)) return `The gate comes from ${describeSettingOrigin(controlPlane, 'featureGates')}.`;
  const origins = Object.keys(overrides).flatMap((field) => describeOrigin(field) ?? []);
  return origins.length ? `Check what you set for it: ${origins.join('; ')}.` : undefined;
}
