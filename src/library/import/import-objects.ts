import { withApi } from '../../cluster/apply-manifests.ts';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { startComponents, stopComponent } from '../../cluster/supervisor/components.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { getResourcePrefix, parseObjectName } from '../../etcd/keys.ts';
import { type EtcdState, filterState } from '../../etcd/state.ts';
import type { ApiClient } from '../../kube/api.ts';
import { discoverGroupResources, discoverResources } from '../../kube/discovery.ts';
import type { ManifestInput } from '../../kube/manifests.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { waitForQuiescence, waitForStartedComponents } from '../../reset/barriers/quiescence.ts';
import { restoreState } from '../../reset/restore-state.ts';
import { openSession, type StoreSession, toSavedState } from '../../reset/store.ts';
import type { SavedState } from '../../snapshot/saved-state.ts';
import { getNodeName, summarizeObject } from '../../snapshot/stored-object.ts';
import { traceStep } from '../../support/debug.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { appendErrorMessage, getErrorMessage, indentLines } from '../../support/errors.ts';
import { CONTROLLER_MANAGER } from '../../support/names.ts';
import { GROUP_LABEL } from '../../support/simulation.ts';
import { runWithTimeout } from '../../support/wait.ts';
import { listSchedulers, readSimulatorConfig } from '../placement/components.ts';
import { waitOptionsSchema } from '../placement/get-placement.ts';
import { describeQueues, waitForNoWork } from '../placement/idle.ts';
import { adaptObjects } from './adapt.ts';
import { assignIdentities } from './identities.ts';
import { Inventory } from './inventory.ts';
import { addMissingObjects } from './missing-objects.ts';
import { readDump } from './read-dump.ts';
import { ImportRecorder, type ImportReport } from './report.ts';
import { planRevisions } from './revisions.ts';
import { selectItems } from './select.ts';
import { validateItems } from './validate.ts';
import { requireWritableStore, writeInventory } from './write.ts';

export interface ImportOptions {
  /** Milliseconds, or a duration such as `10m`. Default: the cluster's timeout, plus 10 ms for each object. */
  timeout?: number | string;
  /** Aborting rolls the import back. */
  signal?: AbortSignal;
}

const TIMEOUT_PER_OBJECT_MS = 10;
/** The part of the timeout that the wait for idle leaves, so that its own error names the busy components. */
const TIMEOUT_MARGIN_MS = 500;

const listKeys = (state: EtcdState, prefix: string): string[] =>
  [...state.keys()].filter((key) => getResourcePrefix(key) === prefix);

/** The node that a cluster has by default would add capacity that the source cluster does not have. */
function findDefaultNode({ controlPlane, cache }: StoreSession): EtcdState {
  const [key, another] = listKeys(cache.entries, 'minions');
  const isUnused = !cache.entries
    .entries()
    .some(([key, entry]) => getResourcePrefix(key) === 'pods' && getNodeName(entry));
  const isDefault = !controlPlane.settings.origins.nodes && !another && isUnused;
  return filterState(
    cache.entries,
    (each, entry) => isDefault && each === key && !!summarizeObject(entry).labels[GROUP_LABEL],
  );
}

async function planImport(session: StoreSession, api: ApiClient, objects: KubeObject[], recorder: ImportRecorder) {
  const { controlPlane, etcd, cache, signal } = session;
  const [coreResources, groupResources] = await Promise.all([
    discoverResources(api, 'v1', signal),
    discoverGroupResources(api, () => true, signal),
    cache.refresh(etcd),
  ]);
  const served = [...coreResources, ...groupResources];
  const hasNodes = objects.some(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Node');
  const removed: EtcdState = hasNodes ? findDefaultNode(session) : new Map();
  const stored = filterState(cache.entries, (key) => !removed.has(key));
  for (const key of removed.keys()) {
    const reason = "the cluster's default node is deleted, since the input has nodes";
    recorder.addNote('changed', { kind: 'Node', metadata: parseObjectName(key) }, reason);
  }
  const otherNodeCount = listKeys(stored, 'minions').length;
  if (hasNodes && otherNodeCount)
    recorder.warnings.push(`The nodes that the cluster already had (${otherNodeCount}) add to its capacity.`);

  const items = selectItems(objects, { served, stored }, recorder);
  await validateItems(items, { api, recorder, signal });
  const inventory = new Inventory(items, stored, served, recorder);
  addMissingObjects(inventory);
  assignIdentities(inventory);
  adaptObjects(inventory, readSimulatorConfig(controlPlane));
  const revisions = planRevisions(inventory);
  return { inventory, revisions, removed, imported: items.filter(({ key }) => inventory.items.has(key)) };
}

/** An inconsistent dump, such as one of a rollout, makes the controllers act as they would have in the source cluster. */
function recordControllerChanges({ items, stored, recorder }: Inventory, current: EtcdState): void {
  for (const { key, object, isCustom } of items.values()) {
    if (isCustom || !(object.kind === 'Pod' || !current.has(key))) continue;
    const entry = current.get(key);
    const summary = entry && summarizeObject(entry);
    if (!summary || summary.uid !== object.metadata.uid || summary.isTerminating)
      recorder.addNote('changed', object, 'a controller deleted it, since the input was not in a steady state');
  }
  for (const key of listKeys(current, 'pods')) {
    if (items.has(key) || stored.has(key)) continue;
    const reason = 'a controller created it, since the input has fewer pods than its owner requires';
    recorder.addNote('added', { kind: 'Pod', metadata: parseObjectName(key) }, reason);
  }
}

async function rollBackImport(controlPlane: ControlPlane, saved: SavedState, cause: unknown): Promise<Error> {
  const outcome = await restoreState(controlPlane, saved).then(
    () => 'Nothing was changed.',
    (error) => `The rollback failed too: ${getErrorMessage(error)}\nRun \`kubeling reset\`.`,
  );
  return appendErrorMessage(cause, outcome);
}

/** Adds the objects of another cluster's dump, and returns once the control plane is idle again. */
export async function importObjects(
  controlPlane: ControlPlane,
  input: ManifestInput,
  options: ImportOptions = {},
): Promise<ImportReport> {
  const { timeout } = parseOrThrow(waitOptionsSchema, options, 'the options of the import');
  requireWritableStore(controlPlane, 'An import');
  const { objects, patchCount } = await traceStep('read the input', () => readDump(input));
  const recorder = new ImportRecorder();
  if (patchCount) recorder.warnings.push(`The changes that kwokctl recorded (${patchCount}) are not replayed.`);
  const timeoutMs = timeout ?? controlPlane.settings.timeout + objects.length * TIMEOUT_PER_OBJECT_MS;
  const createError = (pendingWork: string[] = []) => {
    const lines = [`The import did not finish within ${timeoutMs / 1000} s. Raise --timeout if it is only slow.`];
    return new WaitTimeoutError([...lines, ...pendingWork.map(indentLines)].join('\n'), timeoutMs);
  };

  let rollbackState: SavedState | undefined;
  const runImport = async (api: ApiClient, signal: AbortSignal): Promise<ImportReport> => {
    const deadline = performance.now() + timeoutMs - TIMEOUT_MARGIN_MS;
    const getRemainingMs = () => Math.max(0, Math.round(deadline - performance.now()));
    const session = await openSession(controlPlane, signal);
    const plan = await traceStep('plan the import', () => planImport(session, api, objects, recorder));
    const running = new Set(Object.keys(await controlPlane.runtime.listRunning()));
    // They would reconcile a part of the input, such as a ReplicaSet without its pods.
    const writers = [CONTROLLER_MANAGER, 'simulator', ...listSchedulers(controlPlane).map(({ name }) => name)].filter(
      (name) => running.has(name),
    );
    await session.cache.refresh(session.etcd);
    rollbackState = toSavedState(session);
    for (const name of writers) await stopComponent(controlPlane, name, { graceMs: 0 });
    await writeInventory(session, plan.inventory, plan);
    await waitForStartedComponents(session, await startComponents(controlPlane, writers, { signal }));
    // This wait leaves etcd alone. The next one reads it in each poll, at a cost in proportion to the whole state.
    const queueing = controlPlane.specs.filter(({ name }) => name !== 'simulator' && writers.includes(name));
    await waitForNoWork({ timeoutMs: getRemainingMs(), signal }, (signal) =>
      describeQueues(controlPlane, queueing, signal),
    );
    const pendingWork = await waitForQuiescence(session, running, getRemainingMs());
    if (pendingWork.length) throw createError(pendingWork);
    recordControllerChanges(plan.inventory, session.cache.entries);
    return recorder.buildReport(plan.imported.map(({ object }) => object));
  };
  return controlPlane.runExclusively(async () => {
    try {
      return await runWithTimeout({ timeoutMs, createError, signal: options.signal }, (signal) =>
        withApi(controlPlane, (api) => runImport(api, signal)),
      );
    } catch (error) {
      throw rollbackState ? await rollBackImport(controlPlane, rollbackState, error) : error;
    }
  }, options.signal);
}
