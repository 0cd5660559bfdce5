import pMap from 'p-map';
import type { EtcdCache } from '../etcd/cache.ts';
import type { EtcdClient, Operation } from '../etcd/client.ts';
import { API_SERVICE_PREFIX, CRD_PREFIX, getResourcePrefix, isEvent } from '../etcd/keys.ts';
import type { EtcdEntry } from '../etcd/state.ts';
import { type Change, requiresDeletion } from '../snapshot/difference.ts';
import { summarizeObject } from '../snapshot/stored-object.ts';
import { MIB } from '../support/units.ts';

const MAX_TRANSACTION = { operations: 100, bytes: MIB };
const CONCURRENCY = 32;
const MAX_OWNER_DEPTH = 4;
/** The apiserver's default for Events. */
const LEASE_SECONDS = 3600;

/** The last write to one resource. */
export interface LastWrite {
  key: string;
  entry: EtcdEntry;
  revision: number;
}

interface Step {
  operation: Operation;
  /** The keys that it covers. */
  changes: Change[];
}

/**
 * Groups steps into small transactions with at most one key of each resource. A disconnected watcher resumes after the
 * last revision that it saw, so it would miss the other keys with that revision.
 */
export function groupIntoTransactions<T extends { operation: Operation }>(steps: T[]): T[][] {
  const rounds: { steps: T[]; bytes: number }[][] = [];
  const countByPrefix = new Map<string, number>();
  for (const step of steps) {
    const { operation } = step;
    const prefix = getResourcePrefix(operation.key);
    const index = countByPrefix.get(prefix) ?? 0;
    countByPrefix.set(prefix, index + 1);
    rounds[index] ??= [];
    const bytes = 'value' in operation ? operation.value.length : 0;
    const transaction = rounds[index].at(-1);
    if (
      transaction &&
      transaction.steps.length < MAX_TRANSACTION.operations &&
      transaction.bytes + bytes <= MAX_TRANSACTION.bytes
    ) {
      transaction.steps.push(step);
      transaction.bytes += bytes;
    } else {
      rounds[index].push({ steps: [step], bytes });
    }
  }
  return rounds.flat().map(({ steps }) => steps);
}

const createDeleteStep = (changes: Change[]): Step => ({
  operation: { key: (changes[0] as Change).key, lastKey: (changes.at(-1) as Change).key },
  changes,
});

/** Events have no watch cache, and etcd disconnects no watcher. So one range can delete adjacent keys. */
function createEventDeleteSteps(deletions: Change[], cache: EtcdCache): Step[] {
  if (deletions.length === 0) return [];
  const byKey = new Map(deletions.map((change) => [change.key, change]));
  const inEtcdOrder = [...cache.entries.keys()].filter(isEvent).sort();
  const runs: Change[][] = [[]];
  for (const key of inEtcdOrder) {
    const change = byKey.get(key);
    if (change) runs.at(-1)?.push(change);
    else runs.push([]);
  }
  return runs.filter((run) => run.length).map(createDeleteStep);
}

/** Orders deletions so that owners precede their dependents. A controller replaces the dependents of an owner that it sees. */
export function groupByOwnerDepth(deletions: Change[]): Change[][] {
  const summarize = ({ live }: Change) => summarizeObject(live as EtcdEntry);
  const levels: Change[][] = [];
  let remaining = deletions;
  // The limit also ends a cycle of owner references.
  while (remaining.length && levels.length < MAX_OWNER_DEPTH) {
    const uids = new Set(remaining.map((change) => summarize(change).uid));
    const hasOwner = (change: Change) => summarize(change).ownerUids.some((uid) => uids.has(uid));
    levels.push(remaining.filter((change) => !hasOwner(change)));
    remaining = remaining.filter(hasOwner);
  }
  return [...levels, remaining].filter((level) => level.length);
}

/** Writes the saved value of each change to etcd, and records in `written` the last write to each resource. */
export async function revertChanges(
  etcd: EtcdClient,
  cache: EtcdCache,
  changes: Change[],
  written: Map<string, LastWrite>,
): Promise<void> {
  const ownRevisions = new Set<number>();
  const commit = async (steps: Step[]) => {
    const { revision, changed } = await etcd.commit(steps.map(({ operation }) => operation));
    for (const [index, step] of steps.entries()) {
      const isPut = 'value' in step.operation;
      for (const { key, saved, live } of step.changes) {
        const entry = (isPut ? saved : live) as EtcdEntry;
        if (!isPut) cache.entries.delete(key);
        if (!changed[index]) continue;
        if (isPut) cache.entries.set(key, entry);
        ownRevisions.add(revision);
        if (revision > (written.get(getResourcePrefix(key))?.revision ?? 0))
          written.set(getResourcePrefix(key), { key, entry, revision });
      }
    }
  };
  const commitSteps = (steps: Step[]) => pMap(groupIntoTransactions(steps), commit, { concurrency: CONCURRENCY });
  // Types are deleted after their objects, so that watchers receive each deletion. Types and namespaces are put first.
  const isType = ({ key }: Change) => [CRD_PREFIX, API_SERVICE_PREFIX].includes(getResourcePrefix(key));
  const isContainer = (change: Change) => isType(change) || getResourcePrefix(change.key) === 'namespaces';

  const deletions = changes.filter(requiresDeletion);
  const eventDeletions = deletions.filter(({ key }) => isEvent(key));
  const objectDeletions = deletions.filter((change) => !isEvent(change.key) && !isType(change));
  const levels = groupByOwnerDepth(objectDeletions).map((level) => level.map((change) => createDeleteStep([change])));
  const deepest = levels.pop() ?? [];
  for (const steps of levels) await commitSteps(steps);
  await commitSteps([...deepest, ...createEventDeleteSteps(eventDeletions, cache)]);
  await commitSteps(deletions.filter(isType).map((change) => createDeleteStep([change])));

  const puts = changes.filter(({ saved }) => saved);
  const lease = puts.some(({ saved }) => saved?.expires) ? await etcd.grantLease(LEASE_SECONDS) : undefined;
  const put = (change: Change): Step => {
    const { value, expires } = change.saved as EtcdEntry;
    // A StatefulSet may just have created a pod with this name, which must not be overwritten. The next pass finds it.
    const unlessWrittenAfter = getResourcePrefix(change.key) === 'pods' ? cache.revision : undefined;
    const operation = { key: change.key, value, lease: expires ? lease : undefined, unlessWrittenAfter };
    return { operation, changes: [change] };
  };
  await commitSteps(puts.filter(isContainer).map(put));
  await commitSteps(puts.filter((change) => !isContainer(change)).map(put));

  // The cache is complete up to the first write by another client.
  while (ownRevisions.has(cache.revision + 1)) cache.revision++;
}
