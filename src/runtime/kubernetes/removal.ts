import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreStatus } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';
import type { HostConnection } from './connection.ts';
import type { HostClient, Kind } from './host.ts';
import { getRootName } from './names.ts';
import { POLL_INTERVAL_MS } from './pods.ts';

const OWNED: Kind[] = ['Deployment', 'StatefulSet', 'Service', 'Secret', 'ConfigMap', 'PersistentVolumeClaim'];
const HOST_TIMEOUT_MS = 60_000;

/** Scales a workload to zero, and waits until its pods are gone. */
export async function scaleToZero(
  { host, pods }: HostConnection,
  component: string,
  workload: KubeObject,
  graceMs: number,
): Promise<void> {
  const path = host.getPath(workload.kind as Kind, workload.metadata.name);
  await host.api.patch(path, 'merge', { spec: { replicas: 0 } }).catch(ignoreStatus(404));
  const createError = () =>
    new KubelingError(`The host has not ended the pods of ${component}. Check their node, then try again.`);
  const isDown = async () => {
    const terminatingPods = await pods.list(component);
    await shortenGracePeriods(host, terminatingPods, graceMs);
    if (terminatingPods.length) return false;
    // Until its controller has observed the change, it may still create a pod.
    const current = await host.api.get(path).catch(ignoreStatus(404));
    return !current || (current.status.observedGeneration === current.metadata.generation && !current.status.replicas);
  };
  await runWithTimeout({ timeoutMs: graceMs + HOST_TIMEOUT_MS, createError }, (signal) =>
    waitUntil(isDown, { signal, intervalMs: POLL_INTERVAL_MS }),
  );
}

/**
 * Deletes the objects of one component or of the whole cluster, and waits until the host has none of them.
 * Rejects with the remaining objects after HOST_TIMEOUT_MS.
 */
export async function removeObjects({ host, pods }: HostConnection, component?: string): Promise<void> {
  if (!component) await host.delete('ConfigMap', getRootName(host.id));
  const deadline = performance.now() + HOST_TIMEOUT_MS;
  const deleteAll = async (kind: Kind) => {
    const objects = await host.list(kind, component);
    // The garbage collector would delete them too, but later.
    const live = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
    await Promise.all(live.map(({ metadata }) => host.delete(kind, metadata.name)));
    return objects.map((object) => describeObject(kind, object));
  };
  const deleteRemaining = async () => {
    const owned = await Promise.all(OWNED.map(deleteAll));
    const remainingPods = await pods.list(component);
    await shortenGracePeriods(host, remainingPods, 0);
    // HostClient.list omits the root ConfigMap, which has no owner.
    const root = component ? undefined : await host.find('ConfigMap', getRootName(host.id));
    return [
      ...(root ? [describeObject('ConfigMap', root)] : []),
      ...owned.flat(),
      ...remainingPods.map((pod) => describeObject('Pod', pod)),
    ];
  };
  for (let remaining = await deleteRemaining(); remaining.length > 0; remaining = await deleteRemaining()) {
    if (performance.now() > deadline) {
      const { context, namespace } = host.login.choice;
      throw new KubelingError(
        `These objects are still in namespace ${namespace} of the host (context ${context}) after ${HOST_TIMEOUT_MS / 1000} s:\n` +
          `${indentLines(remaining.join('\n'))}\nCheck the controllers of their finalizers and the nodes of their pods.`,
      );
    }
    await sleep(POLL_INTERVAL_MS);
  }
}

function describeObject(kind: Kind, { metadata, spec }: KubeObject): string {
  const finalizers = metadata.finalizers?.length ? ` (finalizers: ${metadata.finalizers.join(', ')})` : '';
  return `${kind}/${metadata.name}${spec?.nodeName ? ` on node ${spec.nodeName}` : ''}${finalizers}`;
}

/** Shortens the grace period of terminating pods. Never to 0, which would remove a running pod from the API. */
async function shortenGracePeriods(host: HostClient, pods: KubeObject[], graceMs: number): Promise<void> {
  const gracePeriodSeconds = Math.max(1, Math.ceil(graceMs / 1000));
  const longGracePods = pods.filter(({ metadata }) => (metadata.deletionGracePeriodSeconds ?? 0) > gracePeriodSeconds);
  await Promise.all(
    longGracePods.map(({ metadata: { name, uid } }) =>
      host.delete('Pod', name, { gracePeriodSeconds, preconditions: { uid } }).catch(ignoreStatus(409)),
    ),
  );
}
