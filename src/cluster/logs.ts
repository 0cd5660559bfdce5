import { createWriteStream, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../support/errors.ts';
import { createWriteError } from '../support/files.ts';
import { APISERVER } from '../support/names.ts';
import { redactLogRecord } from '../support/redact.ts';
import { hasAuditLog, streamAuditLog } from './audit-log.ts';
import type { ControlPlane } from './control-plane.ts';
import { getComponentStatuses, summarizeCluster } from './status.ts';

const RECORD_TIMEOUT_MS = 100;

export interface LogOptions {
  /** The number of lines to return from the end. */
  tail?: number;
  /** Only the apiserver's audit events since the last reset or restore, as lines of JSON. */
  audit?: boolean;
}

export function streamLog(
  controlPlane: ControlPlane,
  component: string,
  options: LogOptions & { follow?: boolean; signal?: AbortSignal } = {},
): AsyncIterable<Buffer> {
  controlPlane.getSpec(component);
  if (!options.audit) return controlPlane.runtime.streamLogs(component, options);
  if (component !== APISERVER) throw new UsageError('Only kube-apiserver has an audit log.');
  return streamAuditLog(controlPlane, options);
}

export const readLogText = async (
  controlPlane: ControlPlane,
  component: string,
  options?: LogOptions,
): Promise<string> => text(streamLog(controlPlane, component, options));

/**
 * Redacts a log record by record. klog indents the continuation lines of a multi-line record with a tab. With `follow`,
 * a record is also complete once no line has followed it for RECORD_TIMEOUT_MS.
 */
export async function* redactLog(
  content: Iterable<string> | AsyncIterable<Buffer>,
  { follow = false } = {},
): AsyncGenerator<string> {
  const lines = createInterface({ input: Readable.from(content), crlfDelay: Infinity })[Symbol.asyncIterator]();
  let record: string | undefined;
  for (let next = lines.next(); ;) {
    const result = await (follow && record !== undefined ? Promise.race([next, sleep(RECORD_TIMEOUT_MS)]) : next);
    const line: string | undefined = result?.value;
    if (record !== undefined && line?.startsWith('\t')) {
      record += `\n${line}`;
    } else {
      if (record !== undefined) yield `${redactLogRecord(record)}\n`;
      record = line;
    }
    if (result?.done) return;
    if (result) next = lines.next();
  }
}

/** Writes every component's log and a cluster summary into a directory, redacted, without keys or environment. */
export async function exportLogs(controlPlane: ControlPlane, directory: string): Promise<void> {
  const save = (file: string, content: Iterable<string> | AsyncIterable<Buffer>) => {
    const path = join(directory, file);
    return pipeline(redactLog(content), createWriteStream(path, { mode: 0o600 })).catch((error) => {
      throw error.path === path || error.syscall === 'write' ? createWriteError(path, error) : error;
    });
  };
  try {
    mkdirSync(directory, { recursive: true });
  } catch (cause) {
    throw createWriteError(directory, cause);
  }
  const components = (await getComponentStatuses(controlPlane)).map((each) => ({
    ...each,
    ...controlPlane.record.artifacts[each.name],
  }));
  await Promise.all([
    save('cluster.json', [
      `${JSON.stringify({ ...(await summarizeCluster(controlPlane.record, controlPlane.runtime)), components }, null, 2)}\n`,
    ]),
    ...controlPlane.specs.map(({ name }) => save(`${name}.log`, streamLog(controlPlane, name))),
    hasAuditLog(controlPlane) && save('audit.jsonl', streamLog(controlPlane, APISERVER, { audit: true })),
  ]);
}
