import type { ControlPlane } from '../cluster/control-plane.ts';
import type { LogOptions } from '../cluster/logs.ts';
import type { LoadedImage } from '../cluster/real-nodes/images.ts';
import type { ComponentStatus } from '../cluster/status.ts';
import type { ClusterConfig, Settings } from '../config/schema/cluster.ts';
import type { ImageSource } from '../config/schema/images.ts';
import type { SimulateRule } from '../config/schema/simulation.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Metrics } from '../metrics/metrics.ts';
import type { ApplyResult } from '../provision/reconfigure.ts';
import type { StartClusterOptions } from '../provision/start-stop.ts';
import type { Checkpoint, RestoreOptions } from '../reset/restore.ts';
import { traceStep } from '../support/debug.ts';
import { KubelingError, UsageError } from '../support/errors.ts';
import { KUBELING_VERSION } from '../support/version.ts';
import type { ImportOptions } from './import/import-objects.ts';
import type { ImportReport } from './import/report.ts';
import type { ScrapeOptions } from './metrics/scrape.ts';
import type { Inferred, JsonPatchOperation, MergePatch, ResolvedObject, Serialized } from './object-types.ts';
import type {
  ApplyOptions,
  ListOptions,
  ManifestInput,
  ObjectOptions,
  ObjectRef,
  PatchOptions,
  RemoveOptions,
} from './objects.ts';
import type { Identity } from './operators/identity.ts';
import type { Operator } from './operators/operator.ts';
import type { SpawnOptions } from './operators/spawn.ts';
import type { PlacementOptions } from './placement/get-placement.ts';
import type { Placement } from './placement/types.ts';
import type { Session } from './session.ts';
import type { FailOptions, NodeSelection } from './simulation/node-failure.ts';
import type { ScaleOptions } from './simulation/nodes.ts';
import type { Simulation } from './simulation/simulate.ts';
import type { ConditionOptions, IdleOptions, WaitOptions } from './waits/waits.ts';
import type { ConnectedWebhooks, ConnectOptions } from './webhooks/operator-webhooks.ts';
import type { Webhook, WebhookOptions } from './webhooks/webhook.ts';
import type { WhatIfOptions, WhatIfReport } from './what-if/types.ts';

export type { ImageSource, LoadedImage };

// Each feature is loaded on its first use.
const importObjects = () => import('./objects.ts');
const importWaits = () => import('./waits/waits.ts');
const importComponents = () => import('../cluster/supervisor/components.ts');
const importStartStop = () => import('../provision/start-stop.ts');
const importRestore = () => import('../reset/restore.ts');
const importSnapshots = () => import('../reset/snapshots.ts');
const importNodeFailure = () => import('./simulation/node-failure.ts');
const importNodes = () => import('./simulation/nodes.ts');
const importLogs = () => import('../cluster/logs.ts');
const importMetrics = () => import('./metrics/scrape.ts');

/** An argument indicates that the caller intended a narrower operation. JavaScript callers have no type check. */
function rejectArguments(method: string, args: unknown[], alternative: string): void {
  if (args.length === 0) return;
  throw new UsageError(`cluster.${method}() applies to the whole cluster and takes no argument. ${alternative}`);
}

/** A running cluster. */
export class Cluster implements AsyncDisposable {
  /** @internal */
  readonly session: Session;
  readonly #remove: () => Promise<unknown>;
  readonly #dispose: () => Promise<unknown>;
  /** Each cancels the check that a `simulate` rule matched a pod before the next reset. */
  readonly #ruleCheckCancellers: (() => void)[] = [];
  #isDisposed = false;

  /** @internal */
  constructor(session: Session, remove: () => Promise<unknown>, dispose = remove) {
    this.session = session;
    this.#remove = remove;
    this.#dispose = dispose;
  }

  get name(): string {
    return this.session.controlPlane.name;
  }

  /** The version that the apiserver reports, such as `1.34.3`. */
  get kubeVersion(): string {
    return this.session.controlPlane.kubeVersion;
  }

  /** An admin kubeconfig for this cluster alone, for kubectl, helm or any client library. */
  get kubeconfigPath(): string {
    return this.session.controlPlane.kubeconfigPath;
  }

  /** Applies files, directories, YAML text or objects, and returns the objects as stored. */
  async apply<T = KubeObject>(manifests: ManifestInput, options?: ApplyOptions): Promise<Serialized<T>[]> {
    return this.#run('apply', async ({ controlPlane }) =>
      (await import('../cluster/apply-manifests.ts')).applyManifests<Serialized<T>>(controlPlane, manifests, options),
    );
  }

  /** Returns one object, such as `deployment/web`. */
  async get<T = Inferred, Ref extends ObjectRef = ObjectRef>(
    ref: Ref,
    options?: ObjectOptions,
  ): Promise<ResolvedObject<T, Ref>> {
    return this.#run('get', async ({ controlPlane }) =>
      (await importObjects()).getObject<ResolvedObject<T, Ref>>(controlPlane, ref, options),
    );
  }

  /** Returns the objects of a kind, such as `pods`. */
  async list<T = Inferred, Kind extends string = string>(
    kind: Kind,
    options?: ListOptions,
  ): Promise<ResolvedObject<T, `${Kind}/`>[]> {
    return this.#run('list', async ({ controlPlane }) =>
      (await importObjects()).listObjects<ResolvedObject<T, `${Kind}/`>>(controlPlane, kind, options),
    );
  }

  /** Changes some fields of an object. */
  async patch<T = Inferred, Ref extends ObjectRef = ObjectRef>(
    ref: Ref,
    changes: NoInfer<MergePatch<ResolvedObject<T, Ref>>> | readonly JsonPatchOperation[],
    options?: PatchOptions,
  ): Promise<ResolvedObject<T, Ref>> {
    return this.#run('patch', async ({ controlPlane }) =>
      (await importObjects()).patchObject<ResolvedObject<T, Ref>>(controlPlane, ref, changes as object, options),
    );
  }

  /** Deletes an object, and returns whether there was one. */
  async remove(ref: ObjectRef, options?: RemoveOptions): Promise<boolean> {
    return this.#run('remove', async (session) => (await importObjects()).removeObject(session, ref, options));
  }

  /** Waits until the object exists and the predicate accepts it. A timeout shows its last state and its events. */
  async waitFor<T = Inferred, Ref extends ObjectRef = ObjectRef>(
    ref: Ref,
    predicate?: (object: ResolvedObject<T, Ref>) => unknown,
    options?: WaitOptions,
  ): Promise<ResolvedObject<T, Ref>> {
    return this.#run('waitFor', async (session) =>
      (await importWaits()).waitForObject(session, ref, predicate, options),
    );
  }

  /** Waits until a Deployment, StatefulSet or DaemonSet runs its current spec, as `kubectl rollout status` decides. */
  async waitForRollout<T = Inferred, Ref extends ObjectRef = ObjectRef>(
    ref: Ref,
    options?: WaitOptions,
  ): Promise<ResolvedObject<T, Ref>> {
    return this.#run('waitForRollout', async (session) => (await importWaits()).waitForRollout(session, ref, options));
  }

  /** Waits until a condition, such as `Ready`, is true for the object's current generation. */
  async waitForCondition<T = Inferred, Ref extends ObjectRef = ObjectRef>(
    ref: Ref,
    type: string,
    options?: ConditionOptions,
  ): Promise<ResolvedObject<T, Ref>> {
    return this.#run('waitForCondition', async (session) =>
      (await importWaits()).waitForCondition(session, ref, type, options),
    );
  }

  /** Waits until the controllers, the scheduler and the simulator have no work left. */
  async waitForIdle(options?: IdleOptions): Promise<void> {
    return this.#run('waitForIdle', async (session) => (await importWaits()).waitForIdle(session, options));
  }

  /** Waits until the object is deleted. Rejects if it has not existed since the last reset. */
  async waitForDeletion(ref: ObjectRef, options?: WaitOptions): Promise<void> {
    return this.#run('waitForDeletion', async (session) =>
      (await importWaits()).waitForDeletion(session, ref, options),
    );
  }

  /** Returns the cluster to how create, or the last change of its config, left it. */
  async reset(options?: RestoreOptions): Promise<void> {
    if (typeof options === 'string' || (options && 'metadata' in options)) {
      throw new UsageError('cluster.reset() resets the whole cluster. To delete an object, call cluster.remove(ref).');
    }
    return this.#restore('reset', async (controlPlane) => (await importRestore()).resetCluster(controlPlane, options));
  }

  /** Captures the current state, for `restore`. */
  async checkpoint(options?: RestoreOptions): Promise<Checkpoint> {
    this.keepPodRules();
    return this.#run('checkpoint', async ({ controlPlane }) =>
      (await importRestore()).createCheckpoint(controlPlane, options),
    );
  }

  /** Returns the cluster to a checkpoint. */
  async restore(checkpoint: Checkpoint, options?: RestoreOptions): Promise<void> {
    return this.#restore('restore', async (controlPlane) =>
      (await importRestore()).restoreCheckpoint(controlPlane, checkpoint, options),
    );
  }

  /** Writes the current state to a file. */
  async saveSnapshot(file: string, options?: RestoreOptions): Promise<void> {
    this.keepPodRules();
    return this.#run('saveSnapshot', async ({ controlPlane }) =>
      (await importSnapshots()).saveSnapshot(controlPlane, file, options),
    );
  }

  /** Replaces the state with a snapshot of this cluster or another. */
  async restoreSnapshot(file: string, options?: RestoreOptions): Promise<void> {
    return this.#restore('restoreSnapshot', async (controlPlane) =>
      (await importSnapshots()).restoreSnapshot(controlPlane, file, options),
    );
  }

  /** Adds the objects of another cluster's dump, with its pods on their nodes. On an error it changes nothing. */
  async importObjects(dump: ManifestInput, options?: ImportOptions): Promise<ImportReport> {
    return this.#change('importObjects', async ({ controlPlane }) =>
      (await import('./import/import-objects.ts')).importObjects(controlPlane, dump, options),
    );
  }

  /** Waits until scheduling is idle, and returns the requests on each node, each workload's spread and the Pending pods. */
  async getPlacement(options?: PlacementOptions): Promise<Placement> {
    return this.#run('getPlacement', async ({ controlPlane }) =>
      (await import('./placement/get-placement.ts')).getPlacement(controlPlane, options),
    );
  }

  /** Tries changes, such as the loss of a zone, in a copy of the cluster, and reports whether everything still fits. */
  async runWhatIf(options: WhatIfOptions): Promise<WhatIfReport> {
    return this.#run('runWhatIf', async ({ controlPlane }) =>
      (await import('./what-if/run-what-if.ts')).runWhatIf(controlPlane, options),
    );
  }

  /** Sets the number of nodes, and returns the names of those that it removed. New nodes are schedulable on return. */
  async scaleNodes(replicas: number, options?: ScaleOptions): Promise<string[]> {
    return this.#change('scaleNodes', async ({ controlPlane }) =>
      (await importNodes()).scaleNodes(controlPlane, replicas, options),
    );
  }

  /** Stops a node's heartbeats, and resolves when the controllers have tainted it and evicted its pods. */
  async failNode(node: string, options?: FailOptions): Promise<void> {
    await this.failNodes([node], options);
  }

  /** Fails several nodes at once, such as a zone, and returns their names. */
  async failNodes(nodes: NodeSelection, options?: FailOptions): Promise<string[]> {
    return this.#change('failNodes', async ({ controlPlane }) =>
      (await importNodeFailure()).failNodes(controlPlane, nodes, options),
    );
  }

  /** Makes a failed node Ready again. */
  async recoverNode(node: string): Promise<void> {
    await this.recoverNodes([node]);
  }

  /** Makes several failed nodes Ready again, and returns their names. */
  async recoverNodes(nodes: NodeSelection): Promise<string[]> {
    return this.#change('recoverNodes', async ({ controlPlane }) =>
      (await importNodeFailure()).recoverNodes(controlPlane, nodes),
    );
  }

  /** Loads an image of the engine, an archive or an executable into every real node. A reset keeps it. */
  async loadImage(source: ImageSource, options?: { signal?: AbortSignal }): Promise<LoadedImage[]> {
    return this.#change('loadImage', async ({ controlPlane }) =>
      (await import('./real-nodes.ts')).loadImage(controlPlane, source, options),
    );
  }

  /** Scripts how the pods that match a rule behave, until dispose or reset. Those reject if it never matched a pod. */
  async simulate(rule: SimulateRule): Promise<Simulation> {
    const { simulation, cancelResetCheck } = await this.#change('simulate', async ({ controlPlane }) =>
      (await import('./simulation/simulate.ts')).addPodRule(controlPlane, rule),
    );
    this.#ruleCheckCancellers.push(cancelResetCheck);
    return simulation;
  }

  /** @internal The current `simulate` rules outlive this handle, so they may still match a pod after its next reset. */
  keepPodRules(): void {
    for (const cancel of this.#ruleCheckCancellers.splice(0)) cancel();
  }

  /** Runs a handler in this process as an admission webhook. It is in effect on return, and gone on dispose or reset. */
  async webhook<T = KubeObject>(options: WebhookOptions<Serialized<T>>): Promise<Webhook> {
    return this.#run('webhook', async (session) =>
      (await import('./webhooks/webhook.ts')).registerWebhook(session, options),
    );
  }

  /** Points an operator's own webhook manifests at a local port, and returns the certificate to serve them with. */
  async connectWebhooks(manifests: ManifestInput, options?: ConnectOptions): Promise<ConnectedWebhooks> {
    return this.#run('connectWebhooks', async (session) =>
      (await import('./webhooks/operator-webhooks.ts')).connectWebhooks(session, manifests, options),
    );
  }

  /** Returns the path of a kubeconfig that has only the rights of a service account. */
  async kubeconfigFor(identity: Identity): Promise<string> {
    return this.#run('kubeconfigFor', async ({ controlPlane }) =>
      (await import('./operators/identity.ts')).createIdentityKubeconfig(controlPlane, identity),
    );
  }

  /** Runs a program against the cluster until the next reset. */
  async spawn(command: string | string[], options?: SpawnOptions): Promise<Operator> {
    return this.#run('spawn', async (session) =>
      (await import('./operators/spawn.ts')).spawnOperator(session, command, options),
    );
  }

  /** Describes recent events, unready pods and spawned programs' output, for the report of a failed test. */
  async diagnose(): Promise<string> {
    return this.#run('diagnose', async (session) =>
      (await import('./diagnosis/diagnosis.ts')).diagnoseCluster(session),
    );
  }

  /** Scrapes a component's metrics. */
  async metrics(component: string, options?: ScrapeOptions): Promise<Metrics> {
    return this.#run('metrics', async ({ controlPlane }) =>
      (await importMetrics()).scrapeMetrics(controlPlane, component, options),
    );
  }

  /** Returns the URL of the cluster's Prometheus, if `prometheus.enabled` is set. */
  async prometheusUrl(): Promise<string> {
    return this.#run('prometheusUrl', async ({ controlPlane }) =>
      (await importMetrics()).getPrometheusUrl(controlPlane),
    );
  }

  /** Returns a component's log. */
  async logs(component: string, options?: LogOptions): Promise<string> {
    return this.#run('logs', async ({ controlPlane }) =>
      (await importLogs()).readLogText(controlPlane, component, options),
    );
  }

  /** Writes every component's log into a directory. */
  async exportLogs(directory: string): Promise<void> {
    return this.#run('exportLogs', async ({ controlPlane }) =>
      (await importLogs()).exportLogs(controlPlane, directory),
    );
  }

  /** Returns the status of each component. */
  async components(): Promise<ComponentStatus[]> {
    return this.#run('components', async ({ controlPlane }) =>
      (await import('../cluster/status.ts')).getComponentStatuses(controlPlane),
    );
  }

  /** Stops one component, to test how the others tolerate that. */
  async stopComponent(component: string): Promise<void> {
    return this.#run('stopComponent', async ({ controlPlane }) =>
      (await importComponents()).stopComponent(controlPlane, component),
    );
  }

  /** Starts one component, and its dependencies. */
  async startComponent(component: string, options?: { signal?: AbortSignal }): Promise<void> {
    await this.#change('startComponent', async ({ controlPlane }) =>
      (await importComponents()).startComponents(controlPlane, [component], { signal: options?.signal }),
    );
  }

  /** Stops every component, and keeps the data. */
  async stop(...args: never[]): Promise<void> {
    rejectArguments('stop', args, 'To stop one component, call cluster.stopComponent(name).');
    return this.#run('stop', async ({ controlPlane }) => (await importStartStop()).stopCluster(controlPlane));
  }

  /** Starts every component that is not running. */
  async start(options?: StartClusterOptions): Promise<void> {
    return this.#run('start', async ({ controlPlane }) =>
      (await importStartStop()).startCluster(controlPlane, options),
    );
  }

  /** Changes the cluster to match a config, as `kubeling apply cluster` does. */
  async reconfigure(config: ClusterConfig, options?: StartClusterOptions): Promise<ApplyResult> {
    return this.applySettings(await (await import('./settings.ts')).loadSettings(config), options);
  }

  /** @internal */
  async applySettings(settings: Settings, options?: StartClusterOptions): Promise<ApplyResult> {
    return this.#run('reconfigure', async ({ controlPlane }) =>
      (await import('../provision/reconfigure.ts')).reconfigureCluster(controlPlane, settings, options),
    );
  }

  /** Removes the cluster and all that it owns. A leased one is released instead. */
  async delete(...args: never[]): Promise<void> {
    rejectArguments('delete', args, 'To delete an object, call cluster.remove(ref).');
    await this.#close(this.#remove);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#close(this.#dispose);
  }

  /** Runs `cleanUp`, and then throws if an operator or a component had exited unexpectedly. */
  async #close(cleanUp: () => Promise<unknown>): Promise<void> {
    this.#isDisposed = true;
    const failure = await this.session.findFinalFailure();
    await cleanUp();
    if (failure) throw failure;
  }

  #restore(method: string, restore: (controlPlane: ControlPlane) => Promise<void>): Promise<void> {
    return this.#change(method, async (session) =>
      (await import('./reset.ts')).restoreAndReportFailure(session, () => restore(session.controlPlane)),
    );
  }

  async #run<T>(method: string, operation: (session: Session) => Promise<T>): Promise<T> {
    // A test that timed out keeps running, and must not write to the cluster that the next test has leased.
    if (this.#isDisposed) {
      throw new KubelingError(
        `This handle of the cluster ${this.name} was deleted or disposed of. Create, lease or open another.`,
      );
    }
    try {
      return await traceStep(`${this.name}: ${method}`, () => operation(this.session));
    } catch (error) {
      const { explainFullDisk } = await import('../cluster/disk-space.ts');
      throw explainFullDisk(this.session.controlPlane.directory, error);
    }
  }

  /** For operations that start components or rely on the simulator, which must be those of this kubeling version. */
  #change<T>(method: string, operation: (session: Session) => Promise<T>): Promise<T> {
    return this.#run(method, async (session) => {
      const { specsBuiltBy, phase } = session.controlPlane.record;
      if (specsBuiltBy !== KUBELING_VERSION && phase === 'created')
        await (await importStartStop()).startCluster(session.controlPlane);
      return operation(session);
    });
  }
}
