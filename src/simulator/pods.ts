import { EventEmitter } from 'node:events';
import { isFinished } from '../kube/status.ts';
import { getErrorMessage } from '../support/errors.ts';
import { PROCESS_ID_PREFIX } from '../support/replacement.ts';
import { VolumeAttachments } from './attachments.ts';
import { type AdmittedPod, checkAdmission, checkResize, type Failure } from './checks/admission.ts';
import { computePodRequests, listHostPorts } from './checks/pod-requests.ts';
import { createSandboxFailure } from './checks/sandbox.ts';
import type { SimulatorClient } from './client.ts';
import { Clock } from './clock.ts';
import { createProgramObjects } from './creates.ts';
import type { EventRecorder } from './events.ts';
import type { NodeImageReporter } from './node-images.ts';
import type { NodeController, NodeRecord } from './nodes.ts';
import type { Evaluation, Lookup, ObjectCache } from './object-cache.ts';
import {
  type Container,
  findContainerStatus,
  getObjectKey,
  getPodPath,
  listContainers,
  type Pod,
  type PodStatus,
} from './objects.ts';
import { PodAddresses } from './pod-addresses.ts';
import type { PodContext } from './pod-context.ts';
import { type PodPlan, planPodSync } from './pod-plan.ts';
import { hasSandboxInStatus } from './pod-status.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';
import type { ReplacementRegistry } from './replacements/registry.ts';
import type { RuleStore } from './rules.ts';
import { PodScript } from './script.ts';
import { TokenBucket } from './token-bucket.ts';

/** Timers overflow after 24 days. An early sync schedules the next one. */
const MAX_TIMER_MS = 86_400_000;
const RETRY_DELAY_MS = 1000;
/** A ReplicaSet replaces a rejected pod without back-off, so only this limit bounds that loop. */
const REJECTION_LIMIT = { capacity: 50, ratePerSecond: 2 };

/** The state that is kept for a pod. The rest is read from the API when needed. */
interface PodRecord extends AdmittedPod {
  uid: string | undefined;
  nodeName: string;
  phase: string;
  /** Its requests count against its node. */
  isAdmitted: boolean;
  cpuUsage: number;
  memoryUsage: number;
  timer: NodeJS.Timeout | undefined;
  lastWriteTime: number | undefined;
  recordedWarnings: string[] | undefined;
}

export interface PodControllerOptions {
  client: SimulatorClient;
  queue: WorkQueue;
  cache: ObjectCache;
  recorder: EventRecorder;
  images: NodeImageReporter | undefined;
  nodes: NodeController;
  rules: RuleStore;
  replacements: ReplacementRegistry;
  minorVersion: number;
  csiDrivers: ReadonlySet<string>;
  /** Resolves when no list of pods is in progress. */
  waitUntilSynced(): Promise<void>;
}

interface SyncInput {
  pod: Pod;
  record: PodRecord;
  node: NodeRecord;
  script: PodScript;
  rejection?: Failure;
  createsError?: string;
}

type SyncResult = PodPlan & Pick<PodContext, 'clock' | 'events'>;

/** Acts as the kubelet of every pod that is bound to a simulated node. */
export class PodController implements EventHandler<Pod> {
  /** Emits each new state of a pod under its key, and undefined when it is deleted. */
  readonly changes = new EventEmitter<Record<string, [Pod | undefined]>>().setMaxListeners(0);
  readonly #options: PodControllerOptions;
  readonly #records = new Map<string, PodRecord>();
  readonly #recordsByNode = new Map<string, Map<string, PodRecord>>();
  readonly #addresses = new PodAddresses((key) => this.#enqueue(key));
  readonly #attachments = new VolumeAttachments((key) => this.#enqueue(key));
  readonly #rejectionLimiter = new TokenBucket(REJECTION_LIMIT.capacity, REJECTION_LIMIT.ratePerSecond);

  constructor(options: PodControllerOptions) {
    this.#options = options;
  }

  listKeys(): Iterable<string> {
    return this.#records.keys();
  }

  listRecords(): Iterable<Pick<PodRecord, 'nodeName' | 'phase' | 'cpuUsage' | 'memoryUsage'>> {
    return this.#records.values();
  }

  listKeysOnNode(nodeName: string): string[] {
    return [...(this.#recordsByNode.get(nodeName)?.keys() ?? [])];
  }

  getScript(pod: Pod): PodScript {
    return new PodScript(pod, this.#options.rules.current);
  }

  onUpdate(pod: Pod): void {
    const { queue, cache, nodes, rules } = this.#options;
    const key = getObjectKey(pod);
    const script = this.getScript(pod);
    const record = this.#updateRecord(key, pod, script);
    this.changes.emit(key, pod);
    const node = nodes.getSimulated(record.nodeName);
    // A failed node loses its volumes at once, and not after 6 minutes.
    if (isFinished(pod.status) || node?.isFailed) this.#attachments.release(key);
    else if (hasSandboxInStatus(pod)) this.#attachments.assign(pod);
    if (!node) return void queue.cancel(getPodPath(key));
    rules.recordUsage(pod, script.matchingRules);

    // Admission and address allocation happen only in the queue, which is paused until every pod is known.
    const needsQueue = !isFinished(pod.status) && (!pod.status.startTime || !pod.status.podIP);
    const evaluation = needsQueue
      ? undefined
      : cache.tryEvaluate((lookup) => this.#planSync({ pod, record, node, script }, lookup));
    const result = evaluation && this.#scheduleNextSync(key, record, evaluation);
    if (result && !result.status && !result.deletion && result.events.length === 0) queue.cancel(getPodPath(key));
    else queue.add(getPodPath(key), this.#syncPod, pod);
  }

  onDelete(key: string): void {
    const record = this.#records.get(key);
    if (!record) return;
    clearTimeout(record.timer);
    this.#options.queue.cancel(getPodPath(key));
    this.#records.delete(key);
    const nodeRecords = this.#recordsByNode.get(record.nodeName);
    if (nodeRecords?.delete(key) && nodeRecords.size === 0) this.#recordsByNode.delete(record.nodeName);
    this.#addresses.release(key, record.nodeName);
    this.#attachments.release(key);
    this.changes.emit(key, undefined);
  }

  enqueueNodePods(nodeName: string): void {
    for (const key of this.listKeysOnNode(nodeName)) this.#enqueue(key);
  }

  enqueueMatchingPods(matchesKey: (key: string) => boolean): void {
    for (const key of this.#records.keys()) if (matchesKey(key)) this.#enqueue(key);
  }

  /** Drops the state that does not follow from the stored pods. */
  reset(): void {
    this.#rejectionLimiter.reset();
    for (const record of this.#records.values()) record.recordedWarnings = undefined;
  }

  #enqueue(key: string): void {
    if (this.#records.has(key)) this.#options.queue.add(getPodPath(key), this.#syncPod);
  }

  #updateRecord(key: string, pod: Pod, script: PodScript): PodRecord {
    const { metadata, spec, status } = pod;
    let record = this.#records.get(key);
    if (!record || record.uid !== metadata.uid || record.nodeName !== spec.nodeName) {
      this.onDelete(key);
      const hostPorts = listHostPorts(pod);
      // Every field is initialized, so that all records share one hidden class.
      record = {
        uid: metadata.uid,
        nodeName: spec.nodeName,
        phase: status.phase,
        isAdmitted: false,
        requests: {},
        hostPorts: hostPorts.length ? hostPorts : undefined,
        cpuUsage: 0,
        memoryUsage: 0,
        timer: undefined,
        lastWriteTime: undefined,
        recordedWarnings: undefined,
      };
      this.#records.set(key, record);
      this.#recordsByNode.getOrInsertComputed(spec.nodeName, () => new Map()).set(key, record);
    }
    const usage = status.containerStatuses?.some(({ state }) => state.running) ? script.getUsage() : undefined;
    record.cpuUsage = usage?.cpu ?? 0;
    record.memoryUsage = usage?.memory ?? 0;
    record.phase = status.phase;
    record.requests = computePodRequests(pod, 'allocated');
    record.isAdmitted = status.startTime !== undefined && !isFinished(status);
    // An allocated address that the status does not have yet stays allocated, because its write may be in flight.
    if (isFinished(status)) this.#addresses.release(key, spec.nodeName);
    else if (status.podIP && !spec.hostNetwork) {
      this.#addresses.assign(key, spec.nodeName, status.podIPs?.map(({ ip }) => ip) ?? [status.podIP]);
    }
    return record;
  }

  #listOtherAdmittedPods(record: PodRecord): PodRecord[] {
    const records = this.#recordsByNode.get(record.nodeName)?.values().toArray() ?? [];
    return records.filter((other) => other.isAdmitted && other !== record);
  }

  #planSync({ pod, record, node, script, rejection, createsError }: SyncInput, lookup: Lookup): SyncResult {
    const { minorVersion, csiDrivers, replacements } = this.#options;
    const context: PodContext = {
      pod,
      node,
      lookup,
      minorVersion,
      csiDrivers,
      script,
      scriptError: script.errors.join(' ') || createsError,
      clock: new Clock(Date.now(), record.lastWriteTime),
      hostIPs: node.addresses,
      getPodIPs: () => {
        const addresses = this.#addresses.allocate(getObjectKey(pod), node.name, node.podRanges);
        return addresses.length ? addresses : createAddressFailure(node);
      },
      attachVolumes: () => this.#attachments.attach(pod, lookup),
      checkResize: () => checkResize(pod, node, this.#listOtherAdmittedPods(record)),
      findReplacement: (container) => replacements.find(pod, container),
      events: [],
    };
    const { status, deletion } = planPodSync(context, node, rejection);
    if (createsError) context.clock.scheduleSync(RETRY_DELAY_MS);
    return { status, deletion, clock: context.clock, events: context.events };
  }

  /** Sets the timer and the subscriptions of the pod. Returns the result with only the events that are new. */
  #scheduleNextSync(key: string, record: PodRecord, { result, subscribe }: Evaluation<SyncResult>): SyncResult {
    const { clock, events, status } = result;
    this.#setTimer(key, record, clock.nextSyncTime && clock.nextSyncTime - clock.now);
    if (events.some(({ type }) => type === 'Warning')) subscribe(key, this.#createEnqueueCallback(key));
    const newEvents = events.filter(({ type, message }) =>
      type === 'Warning' ? !record.recordedWarnings?.includes(message) : status,
    );
    return { ...result, events: newEvents };
  }

  /** A separate scope, so that the callback retains the key and not the pod. */
  #createEnqueueCallback(key: string): () => void {
    return () => this.#enqueue(key);
  }

  #setTimer(key: string, record: PodRecord, delayMs: number | undefined): void {
    clearTimeout(record.timer);
    record.timer =
      delayMs === undefined
        ? undefined
        : setTimeout(this.#createEnqueueCallback(key), Math.min(delayMs + 1, MAX_TIMER_MS));
  }

  /** Returns why the node rejects a new pod. An accepted pod counts against the node at once. */
  #admitPod({ pod, record, node, script }: SyncInput): Failure | undefined {
    const { metadata, status } = pod;
    if (status.startTime || metadata.deletionTimestamp || isFinished(status) || node.isFailed) return undefined;
    const rejection = script.hasKubeletChecks
      ? checkAdmission(pod, node, this.#listOtherAdmittedPods(record))
      : undefined;
    record.isAdmitted = !rejection;
    return rejection;
  }

  #getSyncInput(key: string, pod: Pod): SyncInput | undefined {
    const record = this.#records.get(key);
    const node = this.#options.nodes.getSimulated(pod.spec.nodeName);
    return node && record && record.uid === pod.metadata.uid
      ? { pod, record, node, script: this.getScript(pod) }
      : undefined;
  }

  readonly #syncPod = async (pod: Pod): Promise<void> => {
    const { client, cache, nodes, images } = this.#options;
    const key = getObjectKey(pod);
    let input = this.#getSyncInput(key, pod);
    if (input && this.#admitPod(input)) {
      if (!this.#rejectionLimiter.tryAcquire()) return this.#setTimer(key, input.record, RETRY_DELAY_MS);
      // A rejection is final, so it must not rest on a node or on deleted pods that the watches have yet to report.
      await Promise.all([nodes.refreshNode(pod.spec.nodeName), this.#options.waitUntilSynced()]);
      input = this.#getSyncInput(key, pod);
      if (input) input.rejection = this.#admitPod(input);
    }
    if (!input) return;

    const { record } = input;
    const planSync = (input: SyncInput) =>
      cache.evaluate(
        // While an object was loading, the pod may have been deleted, and must then get no address.
        (lookup) => (this.#records.get(key) === record ? this.#planSync(input, lookup) : undefined),
        ({ result, subscribe }) => result && this.#scheduleNextSync(key, record, { result, subscribe }),
      );
    let result = await planSync(input);
    let startedContainers = listStartedContainers(pod, result?.status);
    try {
      // Before the status write, so that the objects exist when a client sees the container.
      for (const container of startedContainers) await createProgramObjects(client, pod, container, input.script);
    } catch (error) {
      result = await planSync({ ...input, createsError: getErrorMessage(error) });
      startedContainers = [];
    }
    if (!result) return;
    await this.#applyResult(pod, record, result);
    for (const { image } of startedContainers) images?.addImage(record.nodeName, image);
  };

  async #applyResult(pod: Pod, record: PodRecord, { status, deletion, events, clock }: SyncResult): Promise<void> {
    const { client, recorder } = this.#options;
    const { metadata, spec } = pod;
    const path = getPodPath(getObjectKey(pod));
    if (status) {
      if (clock.nextSyncTime !== undefined) record.lastWriteTime = clock.now;
      // A PUT is cheaper for the apiserver than a PATCH, and its resourceVersion makes a stale write fail.
      await client.write('pods/status', 'PUT', `${path}/status`, {
        metadata: { ...metadata, managedFields: undefined },
        spec,
        status,
      });
    }
    for (const { type, message } of events) {
      if (type === 'Warning') record.recordedWarnings = [...(record.recordedWarnings ?? []), message];
    }
    if (events.length) recorder.recordEvents(pod, events);
    if (!deletion) return;
    // The resourceVersion too, where it is known, because a reset may have restored a pod with this UID.
    const preconditions = { uid: metadata.uid, resourceVersion: status ? undefined : metadata.resourceVersion };
    await client.write('pods', 'DELETE', path, {
      gracePeriodSeconds: deletion === 'complete' ? 0 : undefined,
      preconditions,
    });
  }
}

/** The simulated containers that `nextStatus` starts or restarts. */
const listStartedContainers = (pod: Pod, nextStatus: PodStatus | undefined): Container[] =>
  listContainers(pod).filter(({ name }) => {
    const containerID = nextStatus && findContainerStatus(nextStatus, name)?.containerID;
    const isSimulated = containerID && !containerID.startsWith(PROCESS_ID_PREFIX);
    return isSimulated && containerID !== findContainerStatus(pod.status, name)?.containerID;
  });

const createAddressFailure = ({ name, podCidrs }: NodeRecord) =>
  createSandboxFailure(
    podCidrs.length
      ? `no IP address is free in ${podCidrs.join(', ')}, the pod CIDR of ${name}. Lower networking.nodeCidrMaskSize for larger CIDRs.`
      : `node ${name} has no pod CIDR. Check that networking.podSubnet has a free one.`,
  );
