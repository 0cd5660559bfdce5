// The part of a restore that concerns real nodes. A kubelet remembers pods by UID, and a running pod would write to the
// restored state. So every kubelet and pod is killed before etcd is rewritten, and the saved pods start anew after it.

import { isDeepStrictEqual } from 'node:util';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { deleteLeaderLeases } from '../cluster/leader-leases.ts';
import { listNodeSpecs, listRunningNodes, runNodeCommand } from '../cluster/real-nodes/commands.ts';
import { joinRealNodes } from '../cluster/real-nodes/join.ts';
import { AS_KUBELET, isNodeFailed, listNodePods } from '../cluster/real-nodes/node-objects.ts';
import {
  areContainersReady,
  isPodFailing,
  isPodServing,
  listRealPods,
  waitForPods,
} from '../cluster/real-nodes/pods.ts';
import { resizeRealGroups } from '../cluster/real-nodes/scale.ts';
import { startComponents } from '../cluster/supervisor/components.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import { type ApiClient, ignoreStatus } from '../kube/api.ts';
import type { KubeList, KubeObject } from '../kube/objects.ts';
import { isFinished } from '../kube/status.ts';
import { listRealNodeEntries } from '../snapshot/real-nodes.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { summarizeObject } from '../snapshot/stored-object.ts';
import { logIgnoredError } from '../support/debug.ts';
import { countByGroup, countNodeSpecs } from '../support/real-nodes.ts';
import { GROUP_LABEL, NODES_PATH } from '../support/simulation.ts';
import { settlePromises } from '../support/wait.ts';
import { BASELINE_TIMEOUT_MS, captureState, emitNotIdleWarning } from './capture.ts';
import { getStateStore, hasStore } from './store.ts';

const WIPE_TIMEOUT_MS = 15_000;

async function runOnNodes(controlPlane: ControlPlane, args: string[], signal: AbortSignal): Promise<void> {
  const nodes = await listRunningNodes(controlPlane);
  await settlePromises(nodes.map(({ name }) => runNodeCommand(controlPlane, name, args, { signal })));
}

/** Waits until `isSettled` accepts every real pod and the controllers have processed that state. */
export async function waitForSettledPods(
  controlPlane: ControlPlane,
  isSettled: (pod: KubeObject) => boolean,
  signal: AbortSignal,
): Promise<void> {
  let pendingWork: string[] = [];
  do {
    await waitForPods(controlPlane, isSettled, signal);
    if (hasStore(controlPlane)) ({ pendingWork } = await captureState(controlPlane, BASELINE_TIMEOUT_MS, signal));
    // Meanwhile the scheduler may have bound another pod, or a controller may have marked one as not ready.
  } while (!(await listRealPods(controlPlane, signal)).every(isSettled));
  if (pendingWork.length === 0) return;
  emitNotIdleWarning(
    `The cluster is not idle (${pendingWork.join('; ')}), so its real pods or their Services may not be ready.`,
  );
}

/** Copies the content of the new volumes, which a reset returns to. */
export const saveVolumes = (controlPlane: ControlPlane, signal?: AbortSignal): Promise<void> =>
  runWithClusterTimeout('Saving the volumes', controlPlane.settings, signal, (signal) =>
    runOnNodes(controlPlane, ['save_volumes'], signal),
  );

/** Removes the pods. Returns the nodes on which that stalls: containerd waits forever for an unresponsive shim. */
async function wipeNodes(controlPlane: ControlPlane, signal: AbortSignal): Promise<string[]> {
  const timeout = AbortSignal.timeout(Math.min(WIPE_TIMEOUT_MS, controlPlane.settings.timeout / 2));
  const wipeNode = async (name: string): Promise<string[]> => {
    // `restore_volumes` repeats the wipe where it failed, as when the restore restarts a node's container.
    await runNodeCommand(controlPlane, name, ['wipe'], { signal: AbortSignal.any([signal, timeout]) }).catch(
      logIgnoredError(`Removing the pods of ${name}`),
    );
    return timeout.aborted ? [name] : [];
  };
  return (await Promise.all((await listRunningNodes(controlPlane)).map(({ name }) => wipeNode(name)))).flat();
}

/** Undoes a scale. Another cluster's state does not change which containers this one has. */
async function restoreGroupSizes(controlPlane: ControlPlane, saved: SavedState, signal: AbortSignal): Promise<void> {
  if (saved.origin.clusterId !== controlPlane.id) return;
  const groups = listRealNodeEntries(saved).map((entry) => summarizeObject(entry).labels[GROUP_LABEL]);
  const counts = countByGroup(groups);
  if (!isDeepStrictEqual(counts, countNodeSpecs(controlPlane.specs)))
    await resizeRealGroups(controlPlane, counts, signal);
}

/** The paths on a node that hold the data of these pods and volumes. */
const listHostPaths = (pods: KubeObject[], volumes: KubeObject[]): string[] => [
  ...new Set(
    [...pods.flatMap(({ spec }) => spec.volumes ?? []), ...volumes.map(({ spec }) => spec)].flatMap(
      ({ hostPath, local }) => (hostPath ?? local)?.path ?? [],
    ),
  ),
];

/** Without its old status, a kubelet starts a pod as a new one. With it, it would count a restart or fail the pod. */
async function clearPodStatus(api: ApiClient, { metadata, status }: KubeObject, signal: AbortSignal): Promise<void> {
  const conditions = status.conditions?.filter(({ type }: KubeObject) => type === 'PodScheduled');
  const patch = [
    { op: 'replace', path: '/status', value: { phase: 'Pending', qosClass: status.qosClass, conditions } },
  ];
  const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`;
  await api.patch(path, 'json', patch, { query: AS_KUBELET, signal }).catch(ignoreStatus(404));
}

async function restartNodes(
  controlPlane: ControlPlane,
  { isBaseline, signal }: { isBaseline: boolean; signal: AbortSignal },
): Promise<void> {
  const api = await controlPlane.getApiClient();
  const names = listNodeSpecs(controlPlane).map(({ name }) => name);
  const { items: volumes } = await api.get<KubeList>('/api/v1/persistentvolumes', { signal });
  const prepareNode = async (name: string): Promise<KubeObject[]> => {
    const [node, pods] = await Promise.all([
      api.get(`${NODES_PATH}/${name}`, { signal }).catch(ignoreStatus(404)),
      listNodePods(api, name, signal),
    ]);
    const args = ['restore_volumes', isBaseline ? 'baseline' : 'keep', ...listHostPaths(pods, volumes)];
    await runNodeCommand(controlPlane, name, args, { signal });
    const restarting =
      node && isNodeFailed(node)
        ? []
        : pods.filter((pod) => !isFinished(pod.status) && !pod.metadata.deletionTimestamp);
    await Promise.all(restarting.map((pod) => clearPodStatus(api, pod, signal)));
    return restarting;
  };
  const pods = (await Promise.all(names.map(prepareNode))).flat();
  // A pod's hostname is its name.
  const isRestarting = (identity: string) => pods.some(({ metadata }) => metadata.name === identity.split('_')[0]);
  if (pods.length > 0) await deleteLeaderLeases(controlPlane, isRestarting, { signal });
  await joinRealNodes(controlPlane, { signal, starting: names });

  if (pods.length === 0) return;
  const saved = new Map(pods.map((pod) => [pod.metadata.uid, pod]));
  await waitForSettledPods(controlPlane, (pod) => hasRecovered(saved.get(pod.metadata.uid), pod), signal);
  // The pods have new addresses, to which their Services must lead.
  await runOnNodes(controlPlane, ['wait_for_proxy'], signal);
}

/** A pod that had not started, or was failing, has no state to return to. */
function hasRecovered(before: KubeObject | undefined, pod: KubeObject): boolean {
  if (before?.status.phase !== 'Running') return true;
  // It may end by itself.
  if (pod.spec.restartPolicy !== 'Always' && isFinished(pod.status)) return true;
  // Since the restore, the node lifecycle controller may have cleared the Ready condition of `before`.
  return areContainersReady(before) ? isPodServing(pod) : pod.status.phase === 'Running' || isPodFailing(pod);
}

/** Runs `restoreObjects`, which rewrites etcd and starts every stopped component, between the steps for real nodes. */
export async function restoreWithRealNodes(
  controlPlane: ControlPlane,
  saved: SavedState,
  restoreObjects: () => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  const isBaseline = saved === getStateStore(controlPlane).baseline?.state;
  const runStep = <T>(operation: string, work: (signal: AbortSignal) => Promise<T>) =>
    runWithClusterTimeout(operation, controlPlane.settings, signal, work);
  await runStep('Stopping the real nodes', async (signal) => {
    await restoreGroupSizes(controlPlane, saved, signal);
    await runOnNodes(controlPlane, ['halt'], signal);
  });
  const wiping = runStep('Removing the real pods', (signal) => wipeNodes(controlPlane, signal));
  await settlePromises([restoreObjects(), wiping]);
  const stalled = await wiping;
  if (stalled.length > 0) await startComponents(controlPlane, stalled, { restart: stalled, defersJoin: true, signal });
  await runStep('Starting the saved pods', (signal) => restartNodes(controlPlane, { isBaseline, signal }));
}
