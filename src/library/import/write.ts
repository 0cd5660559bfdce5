import pMap from 'p-map';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { getResourcePrefix } from '../../etcd/keys.ts';
import type { EtcdEntry, EtcdState } from '../../etcd/state.ts';
import { type ApiClient, ApiError, hasStatus } from '../../kube/api.ts';
import { applyObjects } from '../../kube/apply.ts';
import { isCrd } from '../../kube/crds.ts';
import { listPages } from '../../kube/list-watch.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { describeObject } from '../../kube/origin.ts';
import { getResourcePath } from '../../kube/resources.ts';
import { waitForWatchCaches } from '../../reset/barriers/watch-caches.ts';
import { type LastWrite, revertChanges } from '../../reset/revert.ts';
import { requireStore, type StoreSession } from '../../reset/store.ts';
import { type Change, requiresDeletion } from '../../snapshot/difference.ts';
import { encodeJson } from '../../snapshot/stored-object.ts';
import { traceStep } from '../../support/debug.ts';
import { KubelingError, UsageError } from '../../support/errors.ts';
import { APISERVER } from '../../support/names.ts';
import { replaceOwnerUids } from './identities.ts';
import type { Inventory } from './inventory.ts';
import { encodeRevision } from './revisions.ts';
import type { ImportItem } from './select.ts';

const CONCURRENCY = 12;
const BATCH_SIZE = 100;
/** A full batch stays below etcd's `--max-request-bytes`. */
const MAX_BATCHED_BYTES = 64_000;
const UNSUPPORTED_FLAG = /^--(encryption-provider-config|etcd-servers-overrides)(?==)/;

/** Throws unless the apiserver reads plain values from kubeling's etcd. `operation` begins a sentence. */
export function requireWritableStore(controlPlane: ControlPlane, operation: string): void {
  requireStore(controlPlane);
  const [flag] = controlPlane.getSpec(APISERVER).args.flatMap((arg) => UNSUPPORTED_FLAG.exec(arg)?.[0] ?? []);
  if (flag) throw new UsageError(`${operation} writes to etcd directly, so it needs a cluster without ${flag}.`);
}

/** Creates or deletes pods and nodes, many in one transaction. */
async function writeInBatches(
  { etcd, cache }: StoreSession,
  changes: Change[],
  lastWrites: Map<string, LastWrite>,
): Promise<void> {
  const batches = Array.from({ length: Math.ceil(changes.length / BATCH_SIZE) }, (_, index) =>
    changes.slice(index * BATCH_SIZE, (index + 1) * BATCH_SIZE),
  );
  for (const batch of batches) {
    const { revision } = await etcd.commit(
      batch.map(({ key, saved }) => (saved ? { key, value: saved.value } : { key, lastKey: key })),
    );
    for (const { key, saved, live } of batch) {
      if (saved) cache.entries.set(key, saved);
      else cache.entries.delete(key);
      lastWrites.set(getResourcePrefix(key), { key, entry: (saved ?? live) as EtcdEntry, revision });
    }
    if (revision === cache.revision + 1) cache.revision = revision;
  }
}

/**
 * Writes to etcd, and returns when the apiserver serves the result. A client that watches pods or nodes needs a revision
 * for each key, or it could miss some after a disconnect.
 */
export async function writeChanges(
  session: StoreSession,
  changes: Change[],
  { hasWatchers = true } = {},
): Promise<void> {
  const { controlPlane, etcd, cache, signal } = session;
  const lastWrites = new Map<string, LastWrite>();
  const isBatchable = ({ key, saved }: Change) =>
    !hasWatchers &&
    ['pods', 'minions'].includes(getResourcePrefix(key)) &&
    (saved?.value.length ?? 0) <= MAX_BATCHED_BYTES;
  const { batched = [], single = [] } = Object.groupBy(changes, (change) =>
    isBatchable(change) ? 'batched' : 'single',
  );
  await traceStep(`write ${changes.length} keys`, async () => {
    await writeInBatches(
      session,
      batched.filter(requiresDeletion).map(({ key, live }) => ({ key, live })),
      lastWrites,
    );
    await revertChanges(etcd, cache, single, lastWrites);
    await writeInBatches(
      session,
      batched.filter(({ saved }) => saved),
      lastWrites,
    );
  });
  await waitForWatchCaches(await controlPlane.getApiClient(), lastWrites, cache.entries, signal);
}

/** Only the API allocates a Service's addresses and ports. */
async function createService(
  api: ApiClient,
  { object, resource }: ImportItem,
  { recorder }: Inventory,
  signal: AbortSignal,
): Promise<KubeObject> {
  const create = (spec: object) =>
    api.post(getResourcePath(resource, object.metadata.namespace), { ...object, spec }, { signal });
  try {
    return await create(object.spec).catch((error) => {
      if (!hasStatus(error, 422, 500)) throw error;
      const { clusterIP, clusterIPs, ipFamilies, ipFamilyPolicy, healthCheckNodePort, ...spec } = object.spec ?? {};
      recorder.addNote('changed', object, 'it has a new cluster IP and new node ports');
      return create({
        ...spec,
        clusterIP: clusterIP === 'None' ? clusterIP : undefined,
        ports: spec.ports?.map((port: object) => ({ ...port, nodePort: undefined })),
      });
    });
  } catch (cause) {
    if (!(cause instanceof ApiError)) throw cause;
    throw new KubelingError(`Cannot import ${describeObject(object)}: ${cause.message}`, { cause });
  }
}

/** Writes the inventory, and deletes the keys in `removed`. The controllers must be stopped. */
export async function writeInventory(
  session: StoreSession,
  inventory: Inventory,
  { revisions, removed }: { revisions: Map<string | undefined, KubeObject>; removed: EtcdState },
): Promise<void> {
  const { controlPlane, cache, signal } = session;
  const api = await controlPlane.getApiClient();
  const items = [...inventory.items.values()];
  const currentRevisions = new Set(revisions.values());
  const getStage = ({ object, isCustom }: ImportItem) => {
    if (isCrd(object)) return 'crds';
    if (currentRevisions.has(object)) return 'revisions';
    return !isCustom && (object.kind === 'Namespace' || object.kind === 'Service') ? object.kind : 'others';
  };
  const { Namespace = [], Service = [], crds = [], others = [] } = Object.groupBy(items, getStage);
  const toChange = ({ key, object }: ImportItem): Change => ({
    key,
    saved: encodeJson(object),
    live: cache.entries.get(key),
  });

  await writeChanges(session, [...[...removed].map(([key, live]) => ({ key, live })), ...Namespace.map(toChange)]);
  const manifests = crds.map(({ object: { apiVersion, kind, metadata, spec } }) => {
    const { name, labels, annotations } = metadata;
    return { apiVersion, kind, metadata: { name, labels, annotations }, spec };
  });
  const created = [
    ...(await applyObjects(api, manifests, { signal })),
    ...(await pMap(Service, (item) => createService(api, item, inventory, signal), { concurrency: CONCURRENCY })),
  ];
  replaceOwnerUids(
    others.map(({ object }) => object),
    new Map([...crds, ...Service].map(({ object }, index) => [object.metadata.uid, created[index]?.metadata.uid])),
  );
  await writeChanges(session, others.map(toChange));

  const revisionChanges: Change[] = [];
  for (const plural of revisions.size ? ['statefulsets', 'daemonsets'] : []) {
    for await (const page of listPages<KubeObject>(api, `/apis/apps/v1/${plural}`, { signal })) {
      for (const workload of page.items) {
        const revision = revisions.get(workload.metadata.uid);
        const [key, saved] = revision ? encodeRevision(revision, workload) : [];
        if (key) revisionChanges.push({ key, saved });
      }
    }
  }
  await writeChanges(session, revisionChanges);
}
