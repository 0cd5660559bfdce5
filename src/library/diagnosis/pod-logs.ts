// The logs of real pods, which the next reset removes.
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { listRealPods } from '../../cluster/real-nodes/pods.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { listContainerStatuses } from '../../kube/status.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { readWithTimeout } from './section.ts';

const TAIL_LINE_COUNT = 1000;

/** Returns the end of the log of each container that has run on a real node, and of its previous run, by file name. */
export async function readRealPodLogs(controlPlane: ControlPlane): Promise<Record<string, string>> {
  const api = await controlPlane.getApiClient();
  const readLog = async ({ metadata }: KubeObject, container: string, previous: boolean) => {
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/log`;
    const query = { container, previous, tailLines: TAIL_LINE_COUNT };
    const text = await readWithTimeout(async (signal) =>
      String((await api.send('GET', path, { query, signal })).body),
    ).catch((error) => `The log could not be read: ${getErrorMessage(error)}\n`);
    // The kubelet's separator, which no part of the name can contain.
    return [`${metadata.namespace}_${metadata.name}_${container}${previous ? '.previous' : ''}.log`, text];
  };
  const pods = await readWithTimeout((signal) => listRealPods(controlPlane, signal));
  const logs = pods.flatMap((pod) =>
    listContainerStatuses<KubeObject>(pod.status).flatMap(({ name, containerID, restartCount }) => [
      ...(containerID ? [readLog(pod, name, false)] : []),
      ...(restartCount ? [readLog(pod, name, true)] : []),
    ]),
  );
  return Object.fromEntries(await Promise.all(logs));
}
