import { dump } from 'js-yaml';
import { getErrorMessage, indentLines } from '../support/errors.ts';
import { redactSecretObject } from '../support/redact.ts';
import { runWithTimeout } from '../support/wait.ts';
import type { ObjectTarget } from './access.ts';
import type { ApiClient } from './api.ts';
import type { KubeList, KubeObject } from './objects.ts';
import type { LastObservedState } from './watch-until.ts';

const MAX_LINES = 80;
const MAX_LINE_LENGTH = 300;
const MAX_EVENTS = 15;
const EVENTS_TIMEOUT_MS = 3000;

/** An object's last state and its events, for a wait that timed out. */
export async function describeLastObservedState(
  api: ApiClient,
  target: ObjectTarget,
  { resource, object, lastError }: LastObservedState,
) {
  const lines = lastError ? [getErrorMessage(lastError)] : [];
  if (object)
    lines.push('Its last state:', indentLines(formatObjectState(object)), await formatObjectEvents(api, object));
  else if (!lastError)
    lines.push(`It does not exist${resource?.namespaced ? ` in the namespace ${target.namespace}` : ''}.`);
  return lines.join('\n');
}

function formatObjectState(object: KubeObject): string {
  const isSecret = object.apiVersion === 'v1' && object.kind === 'Secret';
  const { apiVersion, kind, metadata, status, ...rest } = isSecret ? redactSecretObject(object) : object;
  // The status comes first, because most predicates test it and the output may be truncated.
  const shown = { status, metadata: { ...metadata, managedFields: undefined }, ...rest };
  const lines = dump(shown, { lineWidth: -1, skipInvalid: true }).trimEnd().split('\n');
  const cut = lines.length > MAX_LINES ? [`… and ${lines.length - MAX_LINES} more lines`] : [];
  const shorten = (line: string) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line);
  return [...lines.slice(0, MAX_LINES).map(shorten), ...cut].join('\n');
}

async function formatObjectEvents(api: ApiClient, { kind, metadata }: KubeObject): Promise<string> {
  const path = metadata.namespace ? `/api/v1/namespaces/${metadata.namespace}/events` : '/api/v1/events';
  const query = { fieldSelector: `involvedObject.kind=${kind},involvedObject.name=${metadata.name}` };
  try {
    const createError = () => new Error('the apiserver did not answer');
    const { items } = await runWithTimeout({ timeoutMs: EVENTS_TIMEOUT_MS, createError }, (signal) =>
      api.get<KubeList>(path, { query, signal }),
    );
    const lines = items
      .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
      .slice(-MAX_EVENTS)
      .map(
        ({ type, reason, message, count }) => `${type} ${reason}: ${message}${count > 1 ? ` (${count} times)` : ''}`,
      );
    return lines.length > 0 ? `Its events:\n${indentLines(lines.join('\n'))}` : 'It has no events.';
  } catch (error) {
    return `Its events could not be read: ${getErrorMessage(error)}`;
  }
}
