// Restores a saved state: writes the difference into the live etcd, until the cluster stays in that state.

import { setTimeout as sleep } from 'node:timers/promises';
import { formatCommand } from '../cluster/record.ts';
import type { ResetStatus } from '../cluster/reset-status.ts';
import { startComponents, stopComponents } from '../cluster/supervisor/components.ts';
import { getResourcePrefix, isApiserverManagedKey, isEvent } from '../etcd/keys.ts';
import type { EtcdState } from '../etcd/state.ts';
import type { WrittenKeys } from '../etcd/write-tracker.ts';
import { describeExternalChanges, isControlPlaneChange } from '../snapshot/authorship.ts';
import { type Change, diffRestorableObjects, groupByRestoreStage } from '../snapshot/difference.ts';
import { adaptForeignState } from '../snapshot/identity.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { summarizeObject } from '../snapshot/stored-object.ts';
import { logDebug, logIgnoredError, traceStep } from '../support/debug.ts';
import { indentLines, KubelingError } from '../support/errors.ts';
import { APISERVER, CONTROLLER_MANAGER } from '../support/names.ts';
import { settlePromises } from '../support/wait.ts';
import { getThrottleDelayMs } from './barriers/client-requests.ts';
import { removesKind, waitForDynamicControllers } from './barriers/dynamic-controllers.ts';
import { listLimitRangeNamespaces, planProbeNamespaces, waitForNoLimits } from './barriers/limit-ranges.ts';
import { waitForIdleComponents, waitForStartedComponents } from './barriers/quiescence.ts';
import {
  pauseSimulator,
  resumeSimulator,
  resyncComponents,
  waitForApiserverSync,
  waitForIpAddressRepair,
} from './barriers/resync.ts';
import { waitForWatchCaches } from './barriers/watch-caches.ts';
import {
  findRestartsForChanges,
  findRestartsForHistory,
  type RestartReasons,
  recreatesReferencedObject,
  STATEFUL_COMPONENTS,
} from './component-memory.ts';
import { decideNextAction } from './convergence.ts';
import { filterDefiningCrds, filterUsedCrds, listConvertingCrds } from './custom-resources.ts';
import { HeapGrowth } from './heap-growth.ts';
import { requestWrittenKeys } from './history.ts';
import { type LastWrite, revertChanges } from './revert.ts';
import { getStateStore, type StoreSession } from './store.ts';

/** After an external write, the cluster must stay unchanged for this long. */
const EXTERNAL_QUIET_MS = 250;
const RESUME_TIMEOUT_MS = 2000;
/** Maximum passes before stopped components start, and maximum restarts in one restore. */
const MAX_ATTEMPTS = 6;

const hasSavedOwner = ({ saved }: Change): boolean => !!saved && summarizeObject(saved).ownerUids.length > 0;

export class RestoreOperation {
  readonly #session: StoreSession;
  readonly #saved: SavedState;
  readonly #isForeign: boolean;
  readonly #running: Set<string>;
  /** Components that started on the saved state, after which no object was reverted. */
  readonly #restarted = new Set<string>();
  /** Components that must be restarted before the restore finishes. */
  readonly #stale: RestartReasons = new Map();
  readonly #reverted: Change[][] = [];
  /** Reverted changes that discovery, RBAC and admission may not have applied yet. */
  readonly #unverified: Change[][] = [];
  readonly #lastWrites = new Map<string, LastWrite>();
  /** By prefix. Unlike `#lastWrites`, it covers every pass. */
  readonly #lastWriteRevisions = new Map<string, number>();
  #target: EtcdState;
  #targetUids?: Set<string | undefined>;
  #fetchTime = 0;
  #areControllersRestarted = false;
  #restartCount = 0;

  constructor(session: StoreSession, saved: SavedState, running: Set<string>) {
    this.#session = session;
    this.#saved = saved;
    this.#running = running;
    this.#isForeign = saved.origin.clusterId !== session.controlPlane.id;
    this.#target = saved.entries;
  }

  /** Returns the time of the last comparison with etcd. A later write is not reverted. */
  async run({ verifiedRevision = 0, isIncomplete }: ResetStatus): Promise<number> {
    const { controlPlane, etcd, cache } = this.#session;
    const pausesSimulator = this.#running.has('simulator') && this.#running.has(APISERVER);
    try {
      const [getWrittenKeys] = await Promise.all([
        requestWrittenKeys(this.#session, verifiedRevision),
        pausesSimulator && pauseSimulator(this.#session),
      ]);
      await cache.refresh(etcd, { expectsChanges: true });
      if (this.#isForeign)
        this.#target = adaptForeignState(this.#saved.entries, cache.entries, controlPlane.pki.read('ca.crt'));
      // Any UID of another cluster could have been here before, including those of the controllers' service accounts.
      if (this.#isForeign) this.#markControllersStale('the state is from another cluster');
      if (isIncomplete) this.#markControllersStale('the last reset was incomplete');
      if (getStateStore(controlPlane).apiserverHeap.needsRestart)
        this.#stale.set(APISERVER, 'its watch caches hold the objects of many earlier tests');

      await this.#runFirstPass(verifiedRevision);
      const history = await getWrittenKeys();
      this.#markStale(findRestartsForHistory(history, this.#target));
      await this.#converge();
      await this.#verifyComponents(history);
    } catch (error) {
      // The pause also expires by itself.
      if (pausesSimulator)
        await resumeSimulator(controlPlane, cache.revision, AbortSignal.timeout(RESUME_TIMEOUT_MS)).catch(
          logIgnoredError('resuming the simulator'),
        );
      throw error;
    }
    const prefixes = new Set(this.#reverted.flat().map(({ key }) => getResourcePrefix(key)));
    // What an incomplete reset has reverted is unknown.
    await resyncComponents(this.#session, isIncomplete ? undefined : prefixes, this.#lastWriteRevisions);
    return this.#fetchTime;
  }

  /** Also drops the watch caches that a stopped conversion webhook may have left stale since `verifiedRevision`. */
  async #runFirstPass(verifiedRevision: number): Promise<void> {
    const changes = this.#getChanges();
    const crds = listConvertingCrds(this.#session.cache.entries, this.#target);
    const changedCrds = filterDefiningCrds(
      crds,
      changes.map(({ key }) => key),
    );
    const revert = async () => {
      await this.#removeCrds(changedCrds);
      await this.#runPass(changedCrds.size ? this.#getChanges() : changes);
    };
    const searching = filterUsedCrds(this.#session, crds.difference(changedCrds), verifiedRevision);
    await settlePromises([searching, revert()]);
    await this.#removeCrds(await searching);
  }

  /** The next pass puts them back. */
  async #removeCrds(keys: Set<string>): Promise<void> {
    if (keys.size === 0 || !this.#running.has(APISERVER)) return;
    this.#stale.set(CONTROLLER_MANAGER, 'a test used a CRD with a conversion webhook');
    await this.#stopStaleComponents();
    await this.#revert([...keys].map((key) => ({ key, live: this.#session.cache.entries.get(key) })));
    await this.#waitForApiserver();
  }

  async #converge(): Promise<void> {
    const { controlPlane, cache, components, signal } = this.#session;
    const passCounts = { 'revert-objects': 1, 'revert-apiserver-objects': 0, 'revert-events': 0 };
    let firstExternalWriteTime: number | undefined;
    for (;;) {
      if (firstExternalWriteTime) await sleep(EXTERNAL_QUIET_MS, undefined, { signal });
      const changes = await this.#fetchChanges();
      const objects = changes.filter(({ key }) => !isEvent(key));
      const apiserverObjects = objects.filter(({ key }) => isApiserverManagedKey(key));
      const external = objects.filter((change) => !isControlPlaneChange(change, this.#target, components));
      if (objects.length === 0 && !this.#isForeign)
        getStateStore(controlPlane).matchedRevisions.set(this.#saved, cache.revision);
      if (external.length) firstExternalWriteTime ??= performance.now();
      const action = decideNextAction({
        externalWriteMs: external.length ? performance.now() - (firstExternalWriteTime as number) : undefined,
        hasObjectChanges: objects.length > 0,
        hasApiserverChanges: apiserverObjects.length > 0,
        hasEventChanges: changes.length > objects.length,
        hasStaleComponents: this.#stale.size > 0,
        areControllersRestarted: this.#areControllersRestarted,
        passCounts,
      });
      logDebug(`restore: ${objects.length} objects and ${changes.length - objects.length} Events differ: ${action}`);
      if (action === 'finish') return;
      if (action === 'fail') throw this.#createExternalWriteError(external);
      if (action === 'restart') {
        if (++this.#restartCount > MAX_ATTEMPTS) throw this.#createRestartError();
        if (this.#stale.size === 0) this.#markControllersStale('reverted writes recur');
      } else if (action !== 'revert-external-writes') passCounts[action]++;
      await this.#runPass(action === 'revert-apiserver-objects' ? apiserverObjects : changes);
    }
  }

  /** Verifies discovery, RBAC, admission and the controllers that use discovery, and restarts a component that fails. */
  async #verifyComponents(history: WrittenKeys): Promise<void> {
    const keys = [...history.keys, ...this.#reverted.flat().map(({ key }) => key)];
    const namespaces = listLimitRangeNamespaces(keys, this.#target);
    await this.#waitForApiserver();
    if (removesKind(keys, this.#target)) await this.#verifyDynamicControllers();
    if (namespaces.length && !this.#stale.has(APISERVER) && !this.#restarted.has(APISERVER)) {
      await this.#revert(planProbeNamespaces(namespaces, this.#session.cache.entries));
      await this.#waitForWatchCaches();
      if (!(await waitForNoLimits(this.#session, namespaces)))
        this.#stale.set(APISERVER, 'it caches a removed LimitRange');
    } else if (this.#stale.size === 0) return;
    await this.#runPass(await this.#fetchChanges());
    await this.#converge();
  }

  async #verifyDynamicControllers(): Promise<void> {
    const isRestarted = this.#restarted.has(CONTROLLER_MANAGER) || this.#stale.has(APISERVER);
    if (isRestarted || !this.#running.has(CONTROLLER_MANAGER)) return;
    if (!(await waitForDynamicControllers(this.#session)))
      this.#stale.set(CONTROLLER_MANAGER, 'it waits for the list of a removed kind');
  }

  /** Reverts `changes`, restarts the components that remember them, and waits until the others have processed that. */
  #runPass(changes: Change[]): Promise<void> {
    return traceStep(`restore: reverting ${changes.length} keys`, async () => {
      if (changes.some(({ key }) => !isEvent(key) && !isApiserverManagedKey(key))) {
        this.#areControllersRestarted = false;
        for (const name of STATEFUL_COMPONENTS) this.#restarted.delete(name);
      }
      this.#markStale(findRestartsForChanges(changes, (uid) => this.#isSavedUid(uid)));
      if (await this.#recreatesReferencedObject(changes))
        this.#stale.set(CONTROLLER_MANAGER, 'it remembers the deletion of a saved object');
      await this.#stopStaleComponents();
      if (this.#session.controlPlane.specs.some(({ name }) => !this.#running.has(name))) return this.#revertAndStart();
      await this.#revertInStages(changes, () => this.#waitForIdle(changes.some(hasSavedOwner)));
      if (changes.some(({ key }) => isEvent(key))) await this.#waitForThrottledEvent();
    });
  }

  async #stopStaleComponents(): Promise<void> {
    const { controlPlane } = this.#session;
    // The next pass reverts what restarted controllers have reconciled, which they would remember.
    if (this.#stale.size && this.#areControllersRestarted)
      this.#stale.getOrInsert(CONTROLLER_MANAGER, 'another component restarts');
    for (const [name, reason] of this.#stale) logDebug(`restore: restarting ${name}: ${reason}`);
    const specs = controlPlane.specs.filter(
      ({ name, needs }) => this.#running.has(name) && [name, ...needs].some((each) => this.#stale.has(each)),
    );
    // Without a controller-manager there is no controller to restart.
    if (this.#stale.has(CONTROLLER_MANAGER)) this.#areControllersRestarted = true;
    if (this.#stale.has(APISERVER)) getStateStore(controlPlane).apiserverHeap = new HeapGrowth();
    this.#stale.clear();
    await stopComponents(controlPlane, specs);
    for (const { name } of specs) this.#running.delete(name);
  }

  async #revertAndStart(): Promise<void> {
    const { controlPlane, signal } = this.#session;
    // Requests of a stopped component may still be in flight, and the apiserver has controllers of its own.
    for (let passCount = 0; passCount < MAX_ATTEMPTS; passCount++) {
      const changes = await this.#fetchChanges();
      if (changes.length === 0) break;
      // A starting component reads discovery, and its writes must pass RBAC and admission.
      await this.#revertInStages(changes, () => this.#waitForApiserver());
      if (this.#stale.has(APISERVER)) await this.#stopStaleComponents();
    }
    const started = await startComponents(controlPlane, undefined, { signal, defersJoin: true });
    for (const { name } of controlPlane.specs) this.#running.add(name);
    for (const name of started) this.#restarted.add(name);
    this.#areControllersRestarted ||= started.includes(CONTROLLER_MANAGER);
    await waitForStartedComponents(this.#session, started);
    await this.#waitForIdle(false);
  }

  async #revertInStages(changes: Change[], waitForReconciliation: () => Promise<void>): Promise<void> {
    const { first, next, last } = groupByRestoreStage(changes);
    await this.#revert(first);
    await this.#revert(next);
    await this.#waitForWatchCaches();
    const [isRepaired] = await Promise.all([
      !this.#running.has(APISERVER) || waitForIpAddressRepair(this.#session, changes),
      waitForReconciliation(),
    ]);
    if (!isRepaired) this.#stale.set(APISERVER, 'it did not process a restored Service');
    await this.#revert(last);
    await this.#waitForWatchCaches();
  }

  /** A restarted component that stays busy is reconciling the saved state. Any other is stale. */
  async #waitForIdle(expectCascade: boolean): Promise<void> {
    const busy = await waitForIdleComponents(this.#session, { expectCascade });
    for (const [name, { description, isResponding }] of busy) {
      if (!isResponding || !this.#restarted.has(name)) this.#stale.set(name, description);
    }
  }

  async #waitForThrottledEvent(): Promise<void> {
    const { controlPlane, signal } = this.#session;
    const delayMs =
      this.#running.has(CONTROLLER_MANAGER) && getThrottleDelayMs(controlPlane.getSpec(CONTROLLER_MANAGER));
    if (delayMs) await sleep(delayMs, undefined, { signal });
  }

  async #waitForWatchCaches(): Promise<void> {
    const { controlPlane, cache, signal } = this.#session;
    if (this.#running.has(APISERVER))
      await waitForWatchCaches(await controlPlane.getApiClient(), this.#lastWrites, cache.entries, signal);
    this.#lastWrites.clear();
  }

  async #waitForApiserver(): Promise<void> {
    const changes = this.#unverified.splice(0).flat();
    const problem = this.#running.has(APISERVER) && (await waitForApiserverSync(this.#session, changes));
    if (problem) this.#stale.set(APISERVER, problem);
  }

  async #revert(changes: Change[]): Promise<void> {
    this.#reverted.push(changes);
    this.#unverified.push(changes);
    await revertChanges(this.#session.etcd, this.#session.cache, changes, this.#lastWrites);
    for (const [prefix, { revision }] of this.#lastWrites) this.#lastWriteRevisions.set(prefix, revision);
  }

  #getChanges(): Change[] {
    return diffRestorableObjects(this.#target, this.#session.cache.entries, this.#session.components);
  }

  async #fetchChanges(): Promise<Change[]> {
    this.#fetchTime = Date.now();
    await this.#session.cache.refresh(this.#session.etcd);
    return this.#getChanges();
  }

  #isSavedUid(uid: string): boolean {
    this.#targetUids ??= new Set(this.#target.values().map((entry) => summarizeObject(entry).uid));
    return this.#targetUids.has(uid);
  }

  #markStale(reasons: RestartReasons): void {
    for (const [name, reason] of reasons) {
      if (this.#running.has(name) && !this.#restarted.has(name)) this.#stale.getOrInsert(name, reason);
    }
  }

  #markControllersStale(reason: string): void {
    for (const name of STATEFUL_COMPONENTS) this.#stale.set(name, reason);
  }

  async #recreatesReferencedObject(changes: Change[]): Promise<boolean> {
    if (!this.#running.has(CONTROLLER_MANAGER) || this.#stale.has(CONTROLLER_MANAGER)) return false;
    const { controlPlane, cache } = this.#session;
    const matchedRevision = getStateStore(controlPlane).matchedRevisions.get(this.#saved);
    const since = this.#isForeign ? cache.revision : (matchedRevision ?? this.#saved.origin.revision);
    return recreatesReferencedObject(this.#session, changes, this.#target, since);
  }

  #createExternalWriteError(changes: Change[]): KubelingError {
    const { controlPlane, components } = this.#session;
    const headline = `The cluster ${controlPlane.name} does not stay in the saved state: some client keeps writing to it.`;
    const advice =
      'Stop that client and try again. An operator that was started with cluster.spawn is stopped for you.';
    return new KubelingError(`${headline}\n${indentLines(describeExternalChanges(changes, components))}\n${advice}`);
  }

  #createRestartError(): KubelingError {
    const { name } = this.#session.controlPlane;
    const lines = [...this.#stale].map(([component, reason]) => `${component}: ${reason}`);
    return new KubelingError(
      `The cluster ${name} did not reach the saved state after ${MAX_ATTEMPTS} restarts of its components.\n` +
        `${indentLines(lines.join('\n'))}\nCheck \`${formatCommand(name, 'export logs DIR')}\`.`,
    );
  }
}
