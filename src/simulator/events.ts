import { hash, randomUUID } from 'node:crypto';
import { ignoreStatus } from '../kube/api.ts';
import type { Failure } from './checks/admission.ts';
import type { SimulatorClient } from './client.ts';
import { logFailure } from './log.ts';
import type { Pod } from './objects.ts';
import { WorkQueue } from './queue.ts';
import { TokenBucket } from './token-bucket.ts';

export interface PodEvent extends Failure {
  type: 'Normal' | 'Warning';
  containerName?: string;
}

/** Normal events beyond this rate are dropped, as a kubelet drops them. They would triple the writes of a large rollout. */
const NORMAL_EVENT_LIMIT = { capacity: 600, ratePerSecond: 20 };

/** Writes events in order, in a queue of their own, so that they do not delay status writes. */
export class EventRecorder {
  readonly queue: WorkQueue;
  readonly #client: SimulatorClient;
  readonly #limiter = new TokenBucket(NORMAL_EVENT_LIMIT.capacity, NORMAL_EVENT_LIMIT.ratePerSecond);
  readonly #recordsNormalEvents: boolean;

  constructor(client: SimulatorClient, recordsNormalEvents: boolean) {
    this.#recordsNormalEvents = recordsNormalEvents;
    this.#client = client;
    this.queue = new WorkQueue(client, 2);
  }

  recordEvents(pod: Pod, events: PodEvent[]): void {
    const warnings = events.filter(({ type }) => type === 'Warning');
    const accepted =
      this.#recordsNormalEvents && this.#limiter.tryAcquire(events.length - warnings.length) ? events : warnings;
    if (accepted.length)
      this.queue.add(
        randomUUID(),
        this.#writeEvents,
        accepted.map((event) => buildEvent(pod, event)),
      );
  }

  /** Drops the events that are not yet written, and refills the rate limiter. */
  reset(): void {
    this.queue.clear();
    this.#limiter.reset();
  }

  readonly #writeEvents = async (events: ReturnType<typeof buildEvent>[]): Promise<void> => {
    for (const event of events) {
      // A pause waits for this job, and the restore would delete the remaining events.
      if (this.queue.isPaused) return;
      const { namespace, name } = event.involvedObject;
      await this.#client
        .write('events', 'POST', `/api/v1/namespaces/${namespace}/events`, event)
        // 403 and 404: the namespace is being deleted. 409: the Warning is already recorded.
        .catch(ignoreStatus(403, 404, 409))
        .catch((error) => logFailure(`record an event for ${namespace}/${name}`, error));
    }
  };
}

function getFieldPath({ spec }: Pod, containerName: string): string {
  const fields = ['initContainers', 'ephemeralContainers'] as const;
  const field = fields.find((each) => spec[each]?.some(({ name }) => name === containerName)) ?? 'containers';
  return `spec.${field}{${containerName}}`;
}

let lastSequenceNumber = 0n;

/** Nanoseconds in hexadecimal, as a kubelet uses, so that a list of a pod's events is chronological. */
function createSequenceSuffix(): string {
  const now = BigInt(Date.now()) * 1_000_000n;
  lastSequenceNumber = now > lastSequenceNumber ? now : lastSequenceNumber + 1n;
  return lastSequenceNumber.toString(16);
}

function buildEvent(pod: Pod, { type, reason, message, containerName }: PodEvent) {
  const { name, namespace, uid } = pod.metadata;
  // The name of a Warning is a digest of its message, so a restarted simulator does not repeat it.
  const suffix = type === 'Warning' ? hash('sha256', `${uid} ${message}`).slice(0, 16) : createSequenceSuffix();
  const fieldPath = containerName && getFieldPath(pod, containerName);
  const now = new Date().toISOString();
  return {
    metadata: { name: `${name.slice(0, 200).replace(/[-.]+$/, '')}.${suffix}` },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid, fieldPath },
    type,
    reason,
    message,
    source: { component: 'kubelet', host: pod.spec.nodeName },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
