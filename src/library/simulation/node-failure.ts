import pMap from 'p-map';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { appendJournalEntry } from '../../cluster/journal.ts';
import { changeSimulation } from '../../cluster/simulator-client.ts';
import { runWithClusterTimeout } from '../../cluster/timeout.ts';
import { failOptionsSchema, nodeSelectionSchema } from '../../config/schema/simulation.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import { listPages } from '../../kube/list-watch.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { traceStep } from '../../support/debug.ts';
import { KubelingError } from '../../support/errors.ts';
import { CONTROLLER_MANAGER } from '../../support/names.ts';
import { hasNodeSpec, REAL_LABEL } from '../../support/real-nodes.ts';
import { compareVersions } from '../../support/semantic-version.ts';
import {
  EVICT_AFTER_ANNOTATION,
  FAILED_ANNOTATION,
  findToleration,
  NODES_PATH,
  SIMULATE_LABEL,
  type Taint,
  type Toleration,
  UNREACHABLE_TAINT,
} from '../../support/simulation.ts';
import { formatSuggestion } from '../../support/suggest.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';

/** The `tolerationSeconds` that the DefaultTolerationSeconds admission plugin gives a pod. */
const DEFAULT_TOLERATION_SECONDS = 300;
const TAINT_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 50;
const CONCURRENCY = 8;
const EVICTION_TAINT = { key: UNREACHABLE_TAINT, effect: 'NoExecute' };

/** Node names, or a label selector as text or as labels that must all match. */
export type NodeSelection = string[] | { labelSelector: string | Record<string, string> };

export interface FailOptions {
  /** Replaces the default toleration of 5 minutes on the nodes' pods. Milliseconds or such as `30s`. Default: 0. */
  evictAfter?: number | string;
}

/** Marks the nodes as failed, and returns their names once they are tainted and the evictions that are due have begun. */
export async function failNodes(
  controlPlane: ControlPlane,
  selection: NodeSelection,
  options: FailOptions = {},
): Promise<string[]> {
  const { evictAfter } = parseOrThrow(failOptionsSchema, options, 'the options for failing nodes');
  const seconds = Math.ceil(evictAfter / 1000);
  let names: string[] = [];
  await changeSimulation(controlPlane, 'Failing nodes', 'nodes', async (signal) => {
    const api = await controlPlane.getApiClient();
    names = await resolveNodeNames(api, selection, signal);
    // Before the taint, because the eviction controller never moves a scheduled eviction to an earlier time.
    await shortenTolerations(api, names, seconds, signal);
    await setFailedAnnotation(api, names, 'true', signal);
    await (await importRealNodes(controlPlane))?.failRealNodes(controlPlane, names, signal);
  });
  appendJournalEntry(controlPlane.directory, { type: 'node-failure', subject: summarizeNames(names) });
  if (!Object.hasOwn(await controlPlane.runtime.listRunning(), CONTROLLER_MANAGER)) return names;
  // Earlier releases evict nothing when most nodes have failed.
  const alwaysEvicts = compareVersions(controlPlane.kubeVersion, '1.19') >= 0;
  await runWithClusterTimeout(
    'Evicting the pods of the failed nodes',
    controlPlane.settings,
    undefined,
    async (signal) => {
      const api = await controlPlane.getApiClient();
      await traceStep('wait for the unreachable taint', () => waitForTaints(api, names, signal));
      // Each poll also shortens the tolerations of pods that were scheduled before the taint.
      const isEvictionDone = async () =>
        !(await shortenTolerations(api, names, seconds, signal)).some((pod) => alwaysEvicts && isEvictionDue(pod));
      await traceStep('wait for eviction', () => waitUntil(isEvictionDone, { signal, intervalMs: POLL_INTERVAL_MS }));
    },
  );
  return names;
}

/** Returns the names once the nodes, and their pods that were not evicted, are Ready again. */
export async function recoverNodes(controlPlane: ControlPlane, selection: NodeSelection): Promise<string[]> {
  let names: string[] = [];
  await changeSimulation(controlPlane, 'Recovering nodes', 'nodes', async (signal) => {
    const api = await controlPlane.getApiClient();
    names = await resolveNodeNames(api, selection, signal);
    await setFailedAnnotation(api, names, null, signal);
    await (await importRealNodes(controlPlane))?.recoverRealNodes(controlPlane, names, signal);
  });
  appendJournalEntry(controlPlane.directory, { type: 'node-recovery', subject: summarizeNames(names) });
  return names;
}

const importRealNodes = async ({ specs }: ControlPlane) =>
  hasNodeSpec(specs) ? import('../real-nodes.ts') : undefined;

const summarizeNames = ([first, ...others]: string[]) => (others.length ? `${first} and ${others.length} more` : first);

const getNodePath = (name: string) => `${NODES_PATH}/${encodeURIComponent(name)}`;

async function listItems(
  api: ApiClient,
  path: string,
  query: Record<string, string>,
  signal: AbortSignal,
): Promise<KubeObject[]> {
  return (await Array.fromAsync(listPages<KubeObject>(api, path, { query, signal }))).flatMap(({ items }) => items);
}

async function resolveNodeNames(api: ApiClient, input: NodeSelection, signal: AbortSignal): Promise<string[]> {
  const selection = parseOrThrow(nodeSelectionSchema, input, 'the selection of nodes');
  const nodes = Array.isArray(selection)
    ? await pMap(new Set(selection), (name) => getNode(api, name, signal), { concurrency: CONCURRENCY })
    : await selectNodes(api, selection.labelSelector, signal);
  const excluded = nodes.find(
    ({ metadata: { labels } }) => labels?.[SIMULATE_LABEL] === 'false' && !labels[REAL_LABEL],
  );
  if (excluded) {
    throw new KubelingError(
      `${excluded.metadata.name} is not simulated, since it has the label ${SIMULATE_LABEL}: "false".`,
    );
  }
  return nodes.map(({ metadata }) => metadata.name);
}

async function getNode(api: ApiClient, name: string, signal: AbortSignal): Promise<KubeObject> {
  const node = name ? await api.get(getNodePath(name), { signal }).catch(ignoreStatus(400, 404)) : undefined;
  if (node) return node;
  const { items } = await api.get<KubeList>(NODES_PATH, { query: { limit: 10 }, signal });
  const names = items.map(({ metadata }) => metadata.name);
  throw new KubelingError(
    `There is no node ${name}. ${names.length ? formatSuggestion(name, names) : 'The cluster has none.'}`,
  );
}

async function selectNodes(api: ApiClient, labelSelector: string, signal: AbortSignal): Promise<KubeObject[]> {
  const nodes = await listItems(api, NODES_PATH, { labelSelector }, signal);
  if (nodes.length) return nodes;
  throw new KubelingError(`No node matches the selector ${labelSelector}. See \`kubectl get nodes --show-labels\`.`);
}

async function setFailedAnnotation(
  api: ApiClient,
  names: string[],
  value: string | null,
  signal: AbortSignal,
): Promise<void> {
  const patch = { metadata: { annotations: { [FAILED_ANNOTATION]: value } } };
  await pMap(names, (name) => api.patch(getNodePath(name), 'merge', patch, { signal }), { concurrency: CONCURRENCY });
}

/** Returns the nodes' pods. Only the default toleration, or one that an earlier failure shortened, is changed. */
async function shortenTolerations(
  api: ApiClient,
  nodeNames: string[],
  seconds: number,
  signal: AbortSignal,
): Promise<KubeObject[]> {
  const fieldSelector = nodeNames.length === 1 ? `spec.nodeName=${nodeNames[0]}` : 'spec.nodeName!=';
  const nameSet = new Set(nodeNames);
  const pods = (await listItems(api, '/api/v1/pods', { fieldSelector }, signal)).filter(({ spec }) =>
    nameSet.has(spec.nodeName),
  );
  const shortenToleration = async (pod: KubeObject): Promise<KubeObject | KubeObject[]> => {
    const { metadata, spec } = pod;
    const currentSeconds = Number(metadata.annotations?.[EVICT_AFTER_ANNOTATION] ?? DEFAULT_TOLERATION_SECONDS);
    const stored: Toleration[] = spec.tolerations ?? [];
    const index = stored.findIndex(
      ({ key, tolerationSeconds }) => key === UNREACHABLE_TAINT && tolerationSeconds === currentSeconds,
    );
    if (index < 0 || currentSeconds === seconds) return pod;
    const patch = {
      metadata: { annotations: { [EVICT_AFTER_ANNOTATION]: String(seconds) } },
      spec: { tolerations: stored.with(index, { ...stored[index], tolerationSeconds: seconds }) },
    };
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
    return (await api.patch(path, 'merge', patch, { signal }).catch(ignoreStatus(404))) ?? [];
  };
  return (await pMap(pods, shortenToleration, { concurrency: CONCURRENCY })).flat();
}

function isEvictionDue({ metadata, spec }: KubeObject): boolean {
  const toleration = findToleration(spec.tolerations, EVICTION_TAINT);
  return !metadata.deletionTimestamp && (!toleration || (toleration.tolerationSeconds ?? 1) <= 0);
}

/** The scheduler considers taints, and not conditions. */
async function waitForTaints(api: ApiClient, names: string[], signal: AbortSignal): Promise<void> {
  for (const name of names) {
    const createError = () =>
      new KubelingError(
        `${name} has failed, but has no taint after ${TAINT_TIMEOUT_MS} ms. Check that the nodelifecycle controller is enabled.`,
      );
    const isTainted = async (signal: AbortSignal) =>
      (await api.get(getNodePath(name), { signal })).spec.taints?.some(({ key }: Taint) => key === UNREACHABLE_TAINT);
    await runWithTimeout({ timeoutMs: TAINT_TIMEOUT_MS, createError, signal }, (signal) =>
      waitUntil(() => isTainted(signal), { signal }),
    );
  }
}
