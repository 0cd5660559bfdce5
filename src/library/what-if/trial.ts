// The state of a cluster's copy during one trial, and the ways to change it.
import { applyManifests } from '../../cluster/apply-manifests.ts';
import { buildKey } from '../../etcd/keys.ts';
import { type EtcdEntry, type EtcdState, isSameEntry } from '../../etcd/state.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Volume } from '../../simulator/objects.ts';
import { encodeJson, summarizeObject, summarizePod } from '../../snapshot/stored-object.ts';
import { traceStep } from '../../support/debug.ts';
import { sleepUnlessAborted } from '../../support/wait.ts';
import { buildStorageKey } from '../import/select.ts';
import { listSchedulerNames, listSchedulers } from '../placement/components.ts';
import { describeQueues, describeUnscheduledPod, waitForIdleScheduling, waitForNoWork } from '../placement/idle.ts';
import { getOwner, isActivePod, isNodePod, listClaimNames } from '../placement/pods.ts';
import { WorkloadIndex } from '../placement/workloads.ts';
import type { ClusterCopy } from './cluster-copy.ts';
import { buildSuccessor } from './objects.ts';
import { type DetailedState, readDetailedState } from './source.ts';

/** Between two steps of a rollout every queue is empty for a moment. */
const CONTROLLER_QUIET_MS = 250;
const SCHEDULER_QUIET_MS = 25;

const getPodKey = (pod: KubeObject) => buildStorageKey('pods', pod);

export class Trial {
  readonly copy: ClusterCopy;
  /** By name. */
  readonly nodes = new Map<string, KubeObject>();
  /** By etcd key. `entry` is the stored value that `pod` reflects. */
  readonly #pods = new Map<string, { pod: KubeObject; entry: EtcdEntry | undefined }>();
  /** Pods that are created in the next `settle`, after the Pending pods of DaemonSets have been scheduled. */
  #successors: KubeObject[] = [];
  /** Pods arrive in random order. Otherwise the scheduler finds them all when it starts, in the order of their names. */
  readonly #shuffles: boolean;
  #state: DetailedState;
  #workloads: WorkloadIndex;

  /** The copy must have staged its initial state, which is `state` and `entries`. */
  constructor(copy: ClusterCopy, state: DetailedState, entries: EtcdState, { shuffles }: { shuffles: boolean }) {
    this.copy = copy;
    this.#shuffles = shuffles;
    this.#state = state;
    this.#workloads = new WorkloadIndex(state.workloads);
    this.#loadObjects(entries);
    for (const pod of state.pods) {
      if (pod.metadata.deletionTimestamp) this.deletePod(pod);
      // Its condition is from the user's scheduler.
      else if (!pod.spec.nodeName && isActivePod(pod)) this.recreatePod(pod);
    }
  }

  get state(): DetailedState {
    const pods = [...this.#pods.values().map(({ pod }) => pod), ...this.#successors];
    const schedulerNames = listSchedulerNames(this.copy.controlPlane);
    return { ...this.#state, nodes: [...this.nodes.values()], pods, schedulerNames };
  }

  listActivePods(): KubeObject[] {
    return [...this.#pods.values().map(({ pod }) => pod)].filter(isActivePod);
  }

  /** Whether the pod's owner would create a successor that may run on another node. */
  isMovable(pod: KubeObject): boolean {
    return !!getOwner(pod) && !isNodePod(pod) && !this.#workloads.getParent(pod)?.spec.template?.spec.nodeName;
  }

  putNode(node: KubeObject): void {
    this.nodes.set(node.metadata.name, node);
    this.copy.stage(buildStorageKey('minions', node), encodeJson(node));
  }

  deleteNode(name: string): void {
    this.nodes.delete(name);
    this.copy.stage(buildKey('minions', name), undefined);
  }

  putPod(pod: KubeObject): void {
    const entry = encodeJson(pod);
    this.#pods.set(getPodKey(pod), { pod, entry });
    this.copy.stage(getPodKey(pod), entry);
  }

  deletePod(pod: KubeObject): void {
    this.#pods.delete(getPodKey(pod));
    this.copy.stage(getPodKey(pod), undefined);
  }

  recreatePod(pod: KubeObject): void {
    const { namespace = '', name } = pod.metadata;
    // The garbage collector would delete these claims, which belong to the old UID.
    for (const volume of ((pod.spec.volumes ?? []) as Volume[]).filter(({ ephemeral }) => ephemeral))
      this.copy.stage(buildKey('persistentvolumeclaims', namespace, `${name}-${volume.name}`), undefined);
    for (const { resourceClaimName } of pod.status.resourceClaimStatuses ?? [])
      this.copy.stage(buildKey('resourceclaims', namespace, resourceClaimName), undefined);
    this.deletePod(pod);
    if (isNodePod(pod)) this.putPod(buildSuccessor(pod));
    else this.#successors.push(buildSuccessor(pod));
  }

  /** Removes a pod from its node. It has a successor only if it is movable. */
  evictPod(pod: KubeObject): void {
    if (this.isMovable(pod)) this.recreatePod(pod);
    else this.deletePod(pod);
  }

  /** Writes the changes, and waits until every pod has a node or has been found unschedulable. */
  settle(): Promise<void> {
    return traceStep('what-if: schedule', async () => {
      const successors = this.#successors.splice(0);
      if (this.#listUnboundPods().some(isNodePod) && !this.#needsControllers()) await this.#runSchedulers();
      else if (this.#shuffles) await this.copy.commit();
      const sortKeys = new Map(successors.map((pod) => [pod, this.#shuffles ? Math.random() : 0]));
      for (const [pod] of [...sortKeys].sort(([, left], [, right]) => left - right)) this.putPod(pod);
      await (this.#needsControllers() ? this.#runControllers() : this.#runSchedulers());
    });
  }

  /** Applies objects with the controllers running, and returns them as stored. Call it after `settle`. */
  applyObjects(objects: KubeObject[]): Promise<KubeObject[]> {
    const { controlPlane, session } = this.copy;
    let stored: KubeObject[] = [];
    const apply = async () => {
      stored = await applyManifests(controlPlane, objects, { signal: session.signal });
    };
    return traceStep('what-if: apply', () => this.#runControllers(apply).then(() => stored));
  }

  #listUnboundPods(): KubeObject[] {
    return this.listActivePods().filter(({ spec }) => !spec.nodeName);
  }

  /** Volumes and devices are provisioned by controllers, which the scheduler waits for. */
  #needsControllers(): boolean {
    if (!this.copy.hasControllers) return false;
    const unboundClaims = new Set(
      this.#state.claims
        .filter(({ status }) => status.phase !== 'Bound')
        .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    );
    return this.#listUnboundPods().some(
      (pod) =>
        pod.spec.resourceClaims?.length ||
        pod.spec.volumes?.some(({ ephemeral }: Volume) => ephemeral) ||
        listClaimNames(pod).some((name) => unboundClaims.has(`${pod.metadata.namespace}/${name}`)),
    );
  }

  async #runSchedulers(): Promise<void> {
    const { controlPlane, session, timeoutMs } = this.copy;
    await this.copy.commit();
    const describeWork = async (signal: AbortSignal) => {
      const work = await describeQueues(controlPlane, listSchedulers(controlPlane), signal);
      if (work.length) return { work, hasWrites: false };
      await session.cache.refresh(session.etcd);
      const hasWrites = await this.#syncPods();
      return { work: describeUnscheduledPod(session), hasWrites };
    };
    await waitForNoWork({ timeoutMs, signal: session.signal }, async (signal) => {
      const first = await describeWork(signal);
      if (first.work.length) return first.work;
      // A pod that the scheduler is trying again is in no queue, so one idle sample is not enough.
      await sleepUnlessAborted(SCHEDULER_QUIET_MS, signal);
      const { work, hasWrites } = await describeWork(signal);
      return hasWrites ? ['pods are being scheduled'] : work;
    });
  }

  /** Takes over the scheduler's writes, and replaces the victims of preemption. Returns whether there were any writes. */
  async #syncPods(): Promise<boolean> {
    const victims: KubeObject[] = [];
    let hasChanged = false;
    for (const [key, record] of this.#pods) {
      const entry = this.copy.session.cache.entries.get(key);
      if (isSameEntry(entry, record.entry)) continue;
      hasChanged = true;
      const summary = entry && summarizePod(entry);
      const { pod } = record;
      if (!summary || summarizeObject(entry).isTerminating) victims.push(pod);
      else {
        const spec = { ...pod.spec, nodeName: summary.spec.nodeName || undefined };
        this.#pods.set(key, { pod: { ...pod, spec, status: { ...pod.status, ...summary.status } }, entry });
      }
    }
    if (victims.length === 0) return hasChanged;
    for (const pod of victims) {
      if (getOwner(pod)?.kind === 'DaemonSet') this.recreatePod(pod);
      else this.evictPod(pod);
    }
    for (const pod of this.#successors.splice(0)) this.putPod(pod);
    await this.copy.commit();
    return true;
  }

  async #runControllers(change?: () => Promise<void>): Promise<void> {
    const { controlPlane, session, timeoutMs } = this.copy;
    const { signal } = session;
    await this.copy.commit();
    await this.copy.startControllers();
    await change?.();
    await waitForIdleScheduling(controlPlane, { timeoutMs, signal, quietMs: CONTROLLER_QUIET_MS });
    // They would replace a pod from its template as soon as the next step deletes it.
    await this.copy.stopControllers();
    await session.cache.refresh(session.etcd);
    this.#state = await readDetailedState(controlPlane, signal);
    this.#workloads = new WorkloadIndex(this.#state.workloads);
    this.#loadObjects(session.cache.entries);
  }

  #loadObjects(entries: EtcdState): void {
    this.nodes.clear();
    this.#pods.clear();
    for (const node of this.#state.nodes) this.nodes.set(node.metadata.name, node);
    for (const pod of this.#state.pods) this.#pods.set(getPodKey(pod), { pod, entry: entries.get(getPodKey(pod)) });
  }
}
