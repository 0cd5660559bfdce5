// A kubelet's /stats/summary and /metrics/resource, from the scripted usage.

import { EXPOSITION_TYPE, type MetricFamily, renderMetrics } from '../kube/exposition.ts';
import type { KubeList } from '../kube/objects.ts';
import { NODES_PATH } from '../support/simulation.ts';
import { parseQuantity } from '../support/units.ts';
import { measureContainers, type Usage } from './metrics-api.ts';
import { findContainerStatus, type Node, type Pod } from './objects.ts';
import { createStatusError, type RequestContext, sendJson } from './request-context.ts';
import type { Simulator } from './simulator.ts';

interface Sample extends Usage {
  cpuSeconds: number;
}

const sumSamples = (samples: Sample[]): Sample =>
  samples.reduce(
    (sum, { cpu, memory, cpuSeconds }) => ({
      cpu: sum.cpu + cpu,
      memory: sum.memory + memory,
      cpuSeconds: sum.cpuSeconds + cpuSeconds,
    }),
    { cpu: 0, memory: 0, cpuSeconds: 0 },
  );

async function sampleNode(simulator: Simulator, name: string) {
  if (simulator.nodes.getSimulated(name)?.isFailed)
    throw createStatusError(503, 'ServiceUnavailable', `node ${name} has failed. Recover it to read its usage`);
  const [node, { items }] = await Promise.all([
    simulator.client.get<Node>(`${NODES_PATH}/${name}`),
    simulator.client.get<KubeList<Pod>>('/api/v1/pods', { query: { fieldSelector: `spec.nodeName=${name}` } }),
  ]);
  const pods = items.flatMap((pod) => {
    const containers = measureContainers(simulator, pod).map((usage) => {
      const startTime = findContainerStatus(pod.status, usage.name)?.state.running?.startedAt as string;
      return { ...usage, startTime, cpuSeconds: (usage.cpu * (Date.now() - Date.parse(startTime))) / 1000 };
    });
    return containers.length ? { pod, containers, ...sumSamples(containers) } : [];
  });
  return { node, pods, ...sumSamples(pods) };
}

export async function serveStatsSummary(
  simulator: Simulator,
  context: RequestContext,
  nodeName: string,
): Promise<void> {
  const { node, pods, ...total } = await sampleNode(simulator, nodeName);
  const time = new Date().toISOString();
  const formatSample = ({ cpu, cpuSeconds, memory }: Sample, capacity?: string) => {
    const bytes = Math.round(memory);
    const availableBytes = capacity && Math.max(0, parseQuantity(capacity) - bytes);
    return {
      cpu: { time, usageNanoCores: Math.round(cpu * 1e9), usageCoreNanoSeconds: Math.round(cpuSeconds * 1e9) },
      memory: { time, availableBytes, usageBytes: bytes, workingSetBytes: bytes, rssBytes: bytes },
    };
  };
  sendJson(context.response, {
    node: {
      nodeName,
      startTime: node.metadata.creationTimestamp,
      ...formatSample(total, node.status.capacity?.memory),
    },
    pods: pods.map(({ pod: { metadata, status }, containers, ...sample }) => ({
      podRef: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      startTime: status.startTime,
      containers: containers.map((each) => ({ name: each.name, startTime: each.startTime, ...formatSample(each) })),
      ...formatSample(sample),
    })),
  });
}

export async function serveResourceMetrics(
  simulator: Simulator,
  { response }: RequestContext,
  nodeName: string,
): Promise<void> {
  const { pods, ...total } = await sampleNode(simulator, nodeName);
  const getLabels = ({ metadata }: Pod) => ({ namespace: metadata.namespace as string, pod: metadata.name });
  const scopes: Record<string, (Sample & { labels?: Record<string, string> })[]> = {
    container: pods.flatMap(({ pod, containers }) =>
      containers.map((each) => ({ ...each, labels: { container: each.name, ...getLabels(pod) } })),
    ),
    pod: pods.map((each) => ({ ...each, labels: getLabels(each.pod) })),
    node: [total],
  };
  const families = Object.entries(scopes).flatMap(([scope, samples]): MetricFamily[] => [
    {
      name: `${scope}_cpu_usage_seconds_total`,
      help: `CPU time of the ${scope}, in core-seconds.`,
      type: 'counter',
      samples: samples.map(({ labels, cpuSeconds }) => ({ labels, value: cpuSeconds })),
    },
    {
      name: `${scope}_memory_working_set_bytes`,
      help: `Working set of the ${scope}, in bytes.`,
      type: 'gauge',
      samples: samples.map(({ labels, memory }) => ({ labels, value: Math.round(memory) })),
    },
  ]);
  response.writeHead(200, { 'content-type': EXPOSITION_TYPE }).end(renderMetrics(families));
}
