import { isAbsolute, join, posix } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { getFlagValue, getUserFlag } from '../components/flags.ts';
import type { LogStreamOptions } from '../spec/runtime.ts';
import { UsageError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import type { ControlPlane } from './control-plane.ts';
import { readResetStatus } from './reset-status.ts';

/** The fields of an audit event that identify a request. */
export interface AuditEvent {
  verb: string;
  requestURI: string;
  requestReceivedTimestamp: string;
  user: { username: string };
  userAgent?: string;
  impersonatedUser?: { username: string };
  objectRef?: { apiGroup?: string; resource: string; subresource?: string; namespace?: string };
  responseStatus?: { code: number };
}

const AUDIT_EVENT = '{"kind":"Event","apiVersion":"audit.k8s.io/';
const AUDIT_TAIL_LINES = 100;
/** Concurrent requests are not logged in the order of their timestamps. */
const MAX_LOG_DELAY_MS = 1000;

const createNoPolicyError = (): UsageError =>
  new UsageError('The cluster has no audit log. Set components.kube-apiserver.auditPolicy.');

/** The default policy logs too little for a user's own assertions. */
function hasUserPolicy({ settings }: ControlPlane): boolean {
  const overrides = settings.components[APISERVER] ?? {};
  return !!(overrides.auditPolicy || getUserFlag(overrides, 'audit-policy-file'));
}

/** Returns `-` for the apiserver's standard output, a path on this machine, or the reason why there is neither. */
function locateAuditLog(controlPlane: ControlPlane): string | UsageError {
  const spec = controlPlane.getSpec(APISERVER);
  const path = getFlagValue(spec, 'audit-log-path');
  if (!path) return createNoPolicyError();
  if (getFlagValue(spec, 'audit-log-format') === 'legacy') {
    return new UsageError('Only an audit log in JSON can be read. Remove audit-log-format=legacy.');
  }
  if (path === '-' || (controlPlane.settings.runtime === 'binary' && isAbsolute(path))) return path;
  const mount = spec.mounts?.findLast(({ mountPath }) => !posix.relative(mountPath, path).startsWith('..'));
  if (mount && posix.isAbsolute(path)) return join(mount.hostPath, posix.relative(mount.mountPath, path));
  return new UsageError(
    `audit-log-path is ${path}, which is not a path on this machine. Mount its directory, or set the flag to "-".`,
  );
}

export const hasAuditLog = (controlPlane: ControlPlane): boolean =>
  hasUserPolicy(controlPlane) && typeof locateAuditLog(controlPlane) === 'string';

/** Streams the events of the user's audit policy since the last reset. */
export function streamAuditLog(controlPlane: ControlPlane, options: LogStreamOptions = {}): AsyncIterable<Buffer> {
  const location = hasUserPolicy(controlPlane) ? locateAuditLog(controlPlane) : createNoPolicyError();
  if (typeof location !== 'string') throw location;
  const { lastAuditTimestamp } = readResetStatus(controlPlane.directory);
  return filterAuditEvents(streamLocation(controlPlane, location, options), lastAuditTimestamp);
}

async function* streamLocation(
  { runtime }: ControlPlane,
  location: string,
  options: LogStreamOptions,
): AsyncGenerator<Buffer> {
  yield* location === '-'
    ? runtime.streamLogs(APISERVER, options)
    : (await import('../runtime/binary/log-file.ts')).readLog(location, options);
}

/** Returns the events of any policy that were received from `sinceTime` on, and whose line `matches` accepts. */
export async function readAuditEvents(
  controlPlane: ControlPlane,
  sinceTime: number,
  matches: (line: string) => boolean,
  signal: AbortSignal,
): Promise<AuditEvent[]> {
  const location = locateAuditLog(controlPlane);
  if (typeof location !== 'string') return [];
  const log = Buffer.concat(await Array.fromAsync(streamLocation(controlPlane, location, { sinceTime, signal })));
  signal.throwIfAborted();
  const events: AuditEvent[] = [];
  // Backwards, because a log has up to 20 MB from earlier tests.
  for (let start = log.lastIndexOf(AUDIT_EVENT); start >= 0; start = log.subarray(0, start).lastIndexOf(AUDIT_EVENT)) {
    const end = log.indexOf('\n', start);
    // The apiserver is still writing this line.
    if (end < 0) continue;
    const line = log.toString('utf8', start, end);
    if (Date.parse(getAuditTimestamp(line, 'stageTimestamp')) < sinceTime - MAX_LOG_DELAY_MS) break;
    if (Date.parse(getAuditTimestamp(line, 'requestReceivedTimestamp')) >= sinceTime && matches(line))
      events.push(JSON.parse(line));
  }
  return events.reverse();
}

/** Omits the requests that the apiserver received up to the timestamp `after`. */
async function* filterAuditEvents(output: AsyncIterable<Buffer>, after = ''): AsyncGenerator<Buffer> {
  for await (const line of createInterface({ input: Readable.from(output) })) {
    if (line.startsWith(AUDIT_EVENT) && getAuditTimestamp(line, 'requestReceivedTimestamp') > after)
      yield Buffer.from(`${line}\n`);
  }
}

/** The last match is the event's own field, since it follows the request and response objects. */
const getAuditTimestamp = (line: string, field: string): string =>
  [...line.matchAll(new RegExp(`"${field}":"([^"]+)"`, 'g'))].at(-1)?.[1] ?? '';

/** Returns the time of the latest audit event by the apiserver's clock, which may differ from this machine's. */
export async function findLastAuditTimestamp(controlPlane: ControlPlane): Promise<string | undefined> {
  if (!hasAuditLog(controlPlane)) return undefined;
  for (const tail of [AUDIT_TAIL_LINES, undefined]) {
    const events = await Array.fromAsync(streamAuditLog(controlPlane, { tail }));
    const timestamps = events.map((event) => getAuditTimestamp(event.toString(), 'stageTimestamp'));
    if (timestamps.length) return timestamps.sort().at(-1);
  }
  return undefined;
}
