// An ephemeral cluster with the settings and objects of the user's. Its pool daemon deletes it if this process is killed.
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { startComponents, stopComponents } from '../../cluster/supervisor/components.ts';
import type { Settings } from '../../config/schema/cluster.ts';
import { API_SERVICE_PREFIX, getResourcePrefix } from '../../etcd/keys.ts';
import { type EtcdEntry, type EtcdState, filterState, isSameEntry } from '../../etcd/state.ts';
import { createEphemeralLease, type Lease } from '../../pool/lease.ts';
import { waitForStartedComponents } from '../../reset/barriers/quiescence.ts';
import { openSession, type StoreSession } from '../../reset/store.ts';
import { diffStates } from '../../snapshot/difference.ts';
import { isInstanceSpecific } from '../../snapshot/identity.ts';
import { CONTROLLER_MANAGER, SCHEDULER } from '../../support/names.ts';
import { mapValues } from '../../support/records.ts';
import { writeChanges } from '../import/write.ts';
import { listSchedulers } from '../placement/components.ts';

export interface CopyOptions {
  /** False leaves out the controller-manager and the simulator, which rescheduling alone does not need. */
  hasControllers: boolean;
  /** The simulator provisions volumes for these. */
  provisioners: string[];
  schedulerConfig?: Record<string, unknown>;
  timeoutMs: number;
  signal: AbortSignal;
}

const CONTROLLERS = [CONTROLLER_MANAGER, 'simulator'];
/** They act on the time or on simulated usage, and would change the demand during a trial. */
const DISABLED_CONTROLLERS = ['-cronjob', '-horizontalpodautoscaling', '-ttl-after-finished'];

/** The apiserver maintains these, in each cluster for itself. */
const UNMANAGED_PREFIXES = new Set(['ipaddresses', 'ranges', 'leases', API_SERVICE_PREFIX]);
export const WEBHOOK_PREFIXES = ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'];
const UNCOPIED_PREFIXES = UNMANAGED_PREFIXES.union(
  new Set([...WEBHOOK_PREFIXES, 'events', 'services/endpoints', 'endpointslices', 'clustertrustbundles']),
);

function buildCopySettings(source: ControlPlane, options: CopyOptions): Settings {
  const { settings, record } = source;
  const schedulers = new Set(listSchedulers(source).map(({ name }) => name));
  const isCopied = (name: string) =>
    schedulers.has(name) ||
    ['etcd', 'kube-apiserver', 'admission', 'bin-packing-scheduler', ...CONTROLLERS].includes(name);
  const components: Settings['components'] = mapValues(settings.components, (component, name) => ({
    ...component,
    port: undefined,
    bindAddress: undefined,
    // A second instance of the user's own program could have effects outside the cluster.
    ...(!isCopied(name) && { enabled: false }),
  }));
  const override = (name: string, fields: Settings['components'][string]) => {
    components[name] = { ...components[name], ...fields };
  };
  const { controllers = ['*'] } = components[CONTROLLER_MANAGER] ?? {};
  override(CONTROLLER_MANAGER, { controllers: [...DISABLED_CONTROLLERS, ...controllers] });
  if (!options.hasControllers) for (const name of CONTROLLERS) override(name, { enabled: false });
  if (options.schedulerConfig) override(SCHEDULER, { config: options.schedulerConfig });
  return {
    ...settings,
    components,
    kubeVersion: record.releases?.kubernetes ?? settings.kubeVersion,
    nodes: [],
    manifests: [],
    fromSnapshot: undefined,
    defaultStorageClass: false,
    prometheus: { ...settings.prometheus, enabled: false },
    provisioners: [...new Set([...(settings.provisioners ?? []), ...options.provisioners])],
    // A Job's pod keeps its resources, and an absent Secret is no question of capacity.
    podRules: [{ outcome: 'ready', kubeletChecks: false }, ...settings.podRules],
    timeout: Math.max(settings.timeout, options.timeoutMs),
  };
}

export class ClusterCopy implements AsyncDisposable {
  readonly session: StoreSession;
  readonly timeoutMs: number;
  readonly #lease: Lease;
  readonly #initialState: EtcdState;
  /** The writes of the next `commit`. An undefined entry is a deletion. */
  readonly #staged = new Map<string, EtcdEntry | undefined>();
  #areSchedulersRunning = true;

  static async create(source: ControlPlane, sourceEntries: EtcdState, options: CopyOptions): Promise<ClusterCopy> {
    const { signal, timeoutMs } = options;
    // The objects are written while the apiserver's hooks sleep. Each `commit` then waits until it is ready.
    const lease = await createEphemeralLease(buildCopySettings(source, options), { signal, finalStage: 'serving' });
    try {
      const session = await openSession(lease.controlPlane, signal);
      await session.cache.refresh(session.etcd);
      return new ClusterCopy(lease, session, sourceEntries, timeoutMs);
    } catch (error) {
      await lease.release();
      throw error;
    }
  }

  private constructor(lease: Lease, session: StoreSession, sourceEntries: EtcdState, timeoutMs: number) {
    this.session = session;
    this.timeoutMs = timeoutMs;
    this.#lease = lease;
    const copied = filterState(sourceEntries, (key) => !UNCOPIED_PREFIXES.has(getResourcePrefix(key)));
    // Where both have a key it is a bootstrap object, which may hold this cluster's CA or address.
    const own = filterState(
      session.cache.entries,
      (key) => getResourcePrefix(key) !== 'namespaces' || !copied.has(key),
    );
    this.#initialState = this.#filterManaged(new Map([...copied, ...own]));
  }

  get controlPlane(): ControlPlane {
    return this.session.controlPlane;
  }

  get hasControllers(): boolean {
    return this.controlPlane.hasComponent(CONTROLLER_MANAGER);
  }

  /** Stages the return to the user's state. */
  async stageInitialState(): Promise<void> {
    const { cache, etcd } = this.session;
    await Promise.all([this.stopControllers(), this.#stopSchedulers()]);
    await cache.refresh(etcd);
    this.#staged.clear();
    for (const { key, saved } of diffStates(this.#initialState, this.#filterManaged(cache.entries)))
      this.stage(key, saved);
  }

  stage(key: string, entry: EtcdEntry | undefined): void {
    this.#staged.set(key, entry);
  }

  /** Writes what is staged, and leaves the schedulers running. */
  async commit(): Promise<void> {
    const { cache, etcd, signal } = this.session;
    const staged = [...this.#staged];
    this.#staged.clear();
    // A scheduler watches each resource separately. Only a restart makes sure that it sees a node's change before a pod.
    if (staged.some(([key]) => getResourcePrefix(key) !== 'pods')) await this.#stopSchedulers();
    await cache.refresh(etcd);
    const changes = staged
      .map(([key, saved]) => ({ key, saved, live: cache.entries.get(key) }))
      .filter(({ saved, live }) => !isSameEntry(saved, live));
    await writeChanges(this.session, changes, { hasWatchers: this.#areSchedulersRunning });
    this.#areSchedulersRunning = true;
    const names = listSchedulers(this.controlPlane).map(({ name }) => name);
    await startComponents(this.controlPlane, names, { signal });
  }

  async startControllers(): Promise<void> {
    const { signal } = this.session;
    await waitForStartedComponents(this.session, await startComponents(this.controlPlane, undefined, { signal }));
  }

  stopControllers(): Promise<void> {
    const specs = this.controlPlane.specs.filter(({ name }) => CONTROLLERS.includes(name));
    return stopComponents(this.controlPlane, specs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#lease.release();
  }

  async #stopSchedulers(): Promise<void> {
    if (this.#areSchedulersRunning) await stopComponents(this.controlPlane, listSchedulers(this.controlPlane));
    this.#areSchedulersRunning = false;
  }

  #filterManaged(state: EtcdState): EtcdState {
    return filterState(
      state,
      (key, entry) =>
        !UNMANAGED_PREFIXES.has(getResourcePrefix(key)) && !isInstanceSpecific(key, entry, this.session.components),
    );
  }
}
