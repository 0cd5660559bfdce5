// The apiserver writes some 200 objects, one at a time, into every new cluster. A cached copy takes one transaction.

import { hash } from 'node:crypto';
import { join } from 'node:path';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { API_SERVICE_PREFIX, getResourcePrefix } from '../etcd/keys.ts';
import { filterState } from '../etcd/state.ts';
import { readStateFile, writeStateFile } from '../snapshot/file.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getCacheDirectory } from '../support/directories.ts';
import { APISERVER } from '../support/names.ts';
import { getStateStore, hasStore, toSavedState, withStore } from './store.ts';

const BOOTSTRAP_PREFIXES = new Set([
  ...['clusterroles', 'clusterrolebindings', 'roles', 'rolebindings'],
  ...['priorityclasses', 'flowschemas', 'prioritylevelconfigurations', API_SERVICE_PREFIX],
]);

/** Flags that differ between equivalent clusters, and do not affect those objects. Every other flag might. */
const PLACEMENT_FLAG =
  /^--(bind-address|secure-port|etcd-servers|v|[\w-]+-?(file|certificate|certificate-authority|client-key))=/;

/** Returns undefined if the stored objects would not be valid in another cluster. */
function getBootstrapCachePath(controlPlane: ControlPlane): string | undefined {
  const { args, env } = controlPlane.getSpec(APISERVER);
  const artifact = controlPlane.record.artifacts[APISERVER];
  if (!hasStore(controlPlane) || !artifact || args.some((flag) => flag.startsWith('--encryption-provider')))
    return undefined;
  const inputs = [artifact, { ...env, SSL_CERT_DIR: undefined }, args.filter((flag) => !PLACEMENT_FLAG.test(flag))];
  const digest = hash('sha256', JSON.stringify(inputs)).slice(0, 16);
  return join(getCacheDirectory(), 'seeds', `${controlPlane.kubeVersion}-${digest}.snapshot`);
}

/** Writes the cached objects, if they are valid, into an etcd that is ready and empty. Returns whether it did. */
export async function writeBootstrapObjects(controlPlane: ControlPlane, signal?: AbortSignal): Promise<boolean> {
  const file = getBootstrapCachePath(controlPlane);
  // cacheBootstrapObjects replaces a missing or damaged file.
  const cachedState = file && (await readStateFile(file, '').catch(logIgnoredError('reading the bootstrap cache')));
  if (!cachedState) return false;
  const puts = [...cachedState.entries].map(([key, { value }]) => ({ key, value, unlessWrittenAfter: 0 }));
  await withStore(controlPlane, { operation: 'Seeding etcd', signal }, ({ etcd }) => etcd.commit(puts));
  getStateStore(controlPlane).canCacheBootstrapObjects = false;
  return true;
}

/** Caches the objects of a new cluster whose apiserver is ready, and to which no other client has written. */
export async function cacheBootstrapObjects(controlPlane: ControlPlane, signal?: AbortSignal): Promise<void> {
  const file = getBootstrapCachePath(controlPlane);
  if (!file || !getStateStore(controlPlane).canCacheBootstrapObjects) return;
  getStateStore(controlPlane).canCacheBootstrapObjects = false;
  const { origin, entries } = await withStore(controlPlane, { operation: 'Reading etcd', signal }, async (session) => {
    await session.cache.refresh(session.etcd);
    return toSavedState(session);
  });
  const cachedState = {
    origin: { ...origin, clusterId: '' },
    entries: filterState(entries, (key) => BOOTSTRAP_PREFIXES.has(getResourcePrefix(key))),
  };
  try {
    writeStateFile(file, cachedState, { durable: false });
  } catch (error) {
    // A cache that cannot be written only makes the next create slower.
    logIgnoredError('writing the bootstrap cache')(error);
  }
}
