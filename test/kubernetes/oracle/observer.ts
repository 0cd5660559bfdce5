// Runs the steps of a case against one cluster, and normalizes what its kubelet reports.
import { type ApiClient, ignoreStatus } from '../../../src/kube/api.ts';
import { listAndWatch } from '../../../src/kube/list-watch.ts';
import type { Step } from './corpus.ts';

export const getNamespace = (caseName: string) => `oracle-${caseName.toLowerCase().replaceAll(' ', '-')}`;

const listStatuses = (status) =>
  [status.initContainerStatuses, status.containerStatuses, status.ephemeralContainerStatuses].flatMap(
    (list) => list ?? [],
  );

/** A kubelet alternates between the two reasons of a failing pull. */
const normalizeReason = (reason: string) => (reason === 'ErrImagePull' ? 'ImagePullBackOff' : reason);

const getStateName = ({ state }) => normalizeReason((state.waiting ?? state.terminated)?.reason ?? 'running');

/** Such as `Running ready: running`, `Pending: InvalidImageName` or `Failed OutOfcpu`. */
function summarizeStatus(status): string {
  const isReady = status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  const head = [status.phase, status.reason, isReady && 'ready'].filter(Boolean).join(' ');
  return [head, listStatuses(status).map(getStateName).join(' ')].filter(Boolean).join(': ');
}

/** Removes UIDs, and the amounts that depend on the other pods of the node. */
const normalizeMessage = (message?: string) =>
  message?.replace(/[0-9a-f]{8}-[0-9a-f-]{27}/g, 'UID').replace(/used: \d+/, 'used: N');

/** The text of these comes from the container runtime, or has the length of the current back-off. */
const VARIABLE_MESSAGES = ['ImagePullBackOff', 'CrashLoopBackOff'];

const normalizeState = ({ waiting, running, terminated }) => ({
  waiting: waiting && {
    reason: normalizeReason(waiting.reason),
    message: VARIABLE_MESSAGES.includes(normalizeReason(waiting.reason))
      ? undefined
      : normalizeMessage(waiting.message),
  },
  running: Boolean(running),
  terminated: terminated && { reason: terminated.reason, exitCode: terminated.exitCode },
});

const normalizeStatus = (status) => ({
  phase: status.phase,
  reason: status.reason,
  message: normalizeMessage(status.message),
  observedGeneration: status.observedGeneration,
  hasStartTime: Boolean(status.startTime),
  hasHostIP: Boolean(status.hostIP),
  // Whether a finished pod keeps its address depends on when its sandbox is removed.
  hasPodIP: ['Pending', 'Running'].includes(status.phase) && Boolean(status.podIP),
  conditions: Object.fromEntries(
    (status.conditions ?? []).map(({ type, status, reason, message }) => [type, { status, reason, message }]),
  ),
  containers: listStatuses(status).map((container) => ({
    name: container.name,
    ready: container.ready,
    started: container.started,
    hasRestarted: container.restartCount > 0,
    state: normalizeState(container.state),
    // A kubelet derives it from the dead container, and sometimes omits it once a newer one runs.
    lastState: container.state.running ? undefined : normalizeState(container.lastState),
    requests: container.state.running && container.resources?.requests,
  })),
});

export class Observer {
  readonly #api: ApiClient;
  /** By namespace, each state of the pod `subject`. */
  readonly #histories = new Map<string, { status: object; generation: number; isDeleted: boolean }[]>();
  /** By namespace, the type and reason of the kubelet's events. */
  readonly #events = new Map<string, Set<string>>();

  constructor(api: ApiClient, signal: AbortSignal) {
    this.#api = api;
    const watch = (path: string, fieldSelector: string, record: (object, type?: string) => unknown) =>
      listAndWatch(
        api,
        path,
        {
          onList: ({ items }) => items.map((item) => record(item)),
          onEvent: ({ type, object }) => type === 'BOOKMARK' || record(object, type),
        },
        { query: { fieldSelector }, signal },
      );
    void watch('/api/v1/pods', 'metadata.name=subject', ({ metadata, status }, type) =>
      this.#histories
        .getOrInsert(metadata.namespace, [])
        .push({ status, generation: metadata.generation, isDeleted: type === 'DELETED' }),
    );
    void watch('/api/v1/events', 'involvedObject.name=subject,source=kubelet', ({ metadata, type, reason }) =>
      this.#events.getOrInsert(metadata.namespace, new Set()).add(`${type} ${reason}`),
    );
  }

  async createNamespace(name: string): Promise<void> {
    await this.#api.post('/api/v1/namespaces', { metadata: { name } });
    await this.#api
      .post(`/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: 'default' } })
      .catch(ignoreStatus(409));
  }

  async runStep(namespace: string, { create = [], patch, subresource, path = 'pods/subject', deletePod }: Step) {
    const root = `/api/v1/namespaces/${namespace}`;
    for (const object of create) await this.#createObject(root, object);
    if (patch) await this.#api.patch([root, path, subresource].filter(Boolean).join('/'), 'strategic', patch);
    if (deletePod) await this.#api.delete(`${root}/${path}`);
  }

  getReport(namespace: string) {
    const { status = {}, generation, isDeleted } = this.#histories.get(namespace)?.at(-1) ?? {};
    return {
      summary: isDeleted ? 'deleted' : summarizeStatus(status),
      // The final deletion increments the generation once more.
      generation: isDeleted ? 0 : generation,
      status: normalizeStatus(status),
      events: [...(this.#events.get(namespace) ?? [])].sort(),
    };
  }

  /** The distinct states that the pod went through, in order. */
  getTransitions(namespace: string): string[] {
    return this.#histories
      .get(namespace)
      .map(({ status, isDeleted }) => (isDeleted ? 'deleted' : summarizeStatus(status)))
      .filter((summary, index, all) => summary !== all[index - 1]);
  }

  /** Returns when the next object cannot overtake this one: a claim is bound, and a pod is admitted. */
  async #createObject(root: string, object): Promise<void> {
    const { kind, metadata, spec } = object;
    const collection = `${kind === 'PersistentVolume' ? '/api/v1' : root}/${kind.toLowerCase()}s`;
    await this.#api.post(collection, object);
    const isBindable = kind === 'PersistentVolumeClaim' && spec.volumeName !== 'oracle-absent';
    if (!isBindable && kind !== 'Pod') return;
    const query = { fieldSelector: `metadata.name=${metadata.name}`, resourceVersion: '0' };
    for await (const { object } of this.#api.watch(collection, { query })) {
      if (object.status.phase !== 'Pending' || object.status.startTime) return;
    }
  }
}
