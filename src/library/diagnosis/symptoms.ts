import type { CoreV1Event, V1Pod } from '#kubernetes-types';
import type { KubeObject } from '../../kube/objects.ts';
import { isReady } from '../../kube/status.ts';

const MAX_LINES = 20;

/** The last events, oldest first. Warnings are the last to be left out. */
export function formatRecentEvents(objects: KubeObject[], maxCount = MAX_LINES): string[] {
  // Time stamps have whole seconds, so etcd's order is more precise.
  const getRevision = ({ metadata }: CoreV1Event) => Number(metadata.resourceVersion);
  const events = (objects as unknown as CoreV1Event[]).toSorted((a, b) => getRevision(a) - getRevision(b));
  const isWarning = ({ type }: CoreV1Event) => Number(type === 'Warning');
  const shown = new Set(events.toSorted((a, b) => isWarning(a) - isWarning(b)).slice(-maxCount));
  const lines = events
    .filter((event) => shown.has(event))
    .map(({ type, reason, involvedObject: about, message = '', count = 1 }) => {
      const times = count > 1 ? ` (${count} times)` : '';
      return `${type} ${reason} ${about.kind} ${formatQualifiedName(about)}: ${message.trim()}${times}`;
    });
  return [...formatOmittedCount(events.length - maxCount), ...lines];
}

/** Each pod that is neither ready nor done, with the most specific reason. */
export function formatUnreadyPods(objects: KubeObject[]): string[] {
  const pods = (objects as unknown as V1Pod[]).filter(
    ({ status }) => status?.phase !== 'Succeeded' && !isReady(status),
  );
  const lines = pods.slice(0, MAX_LINES).map((pod) => {
    const phase = pod.metadata?.deletionTimestamp ? 'Terminating' : pod.status?.phase;
    return [`${formatQualifiedName(pod.metadata)} ${phase}`, ...getUnreadyReason(pod)].filter(Boolean).join(': ');
  });
  return [...lines, ...formatOmittedCount(pods.length - MAX_LINES)];
}

function getUnreadyReason({ status = {} }: V1Pod): (string | undefined)[] {
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  for (const { name, state: { waiting, terminated } = {} } of containers) {
    const failure = waiting ?? (terminated?.exitCode ? terminated : undefined);
    if (failure) return [`container ${name}`, failure.reason, failure.message];
  }
  const unmet = status.conditions?.find((condition) => condition.status !== 'True') ?? status;
  return [unmet.reason, unmet.message];
}

const formatQualifiedName = ({ namespace, name }: { namespace?: string; name?: string } = {}) =>
  namespace ? `${namespace}/${name}` : name;

const formatOmittedCount = (count: number) => (count > 0 ? [`(${count} more)`] : []);
