// The usage of real nodes and their pods, from each kubelet's summary API.

import type { ApiClient } from '../kube/api.ts';
import { logIgnoredError } from '../support/debug.ts';
import { NODES_PATH } from '../support/simulation.ts';
import type { Usage } from './metrics-api.ts';

const REQUEST_TIMEOUT_MS = 5000;

interface Stats {
  cpu?: { usageNanoCores?: number };
  memory?: { workingSetBytes?: number };
}

interface Summary {
  node: Stats;
  pods?: { podRef: { uid: string }; containers?: (Stats & { name: string })[] }[];
}

export interface RealUsage {
  /** By name. */
  nodes: Map<string, Usage>;
  /** By UID. */
  pods: Map<string | undefined, (Usage & { name: string })[]>;
}

/** A CPU rate needs two samples. Until then there is no usage, as with metrics-server. */
const convertStats = ({ cpu, memory }: Stats): Usage | undefined =>
  cpu?.usageNanoCores === undefined || memory?.workingSetBytes === undefined
    ? undefined
    : { cpu: cpu.usageNanoCores / 1e9, memory: memory.workingSetBytes };

/** A kubelet that does not answer has no usage. */
export async function fetchRealUsage(api: ApiClient, nodeNames: string[]): Promise<RealUsage> {
  const usage: RealUsage = { nodes: new Map(), pods: new Map() };
  const addNode = async (nodeName: string) => {
    const { node, pods = [] } = await api.get<Summary>(`${NODES_PATH}/${nodeName}/proxy/stats/summary`, {
      query: { only_cpu_and_memory: true },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const total = convertStats(node);
    if (total) usage.nodes.set(nodeName, total);
    for (const { podRef, containers = [] } of pods) {
      const measured = containers.flatMap((container) => {
        const stats = convertStats(container);
        return stats ? { ...stats, name: container.name } : [];
      });
      if (measured.length === containers.length) usage.pods.set(podRef.uid, measured);
    }
  };
  await Promise.all(nodeNames.map((name) => addNode(name).catch(logIgnoredError(`reading the usage of ${name}`))));
  return usage;
}
