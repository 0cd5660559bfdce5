// metrics.k8s.io. Objects are read from the apiserver for each request, which also applies the caller's selectors.

import { listPages } from '../kube/list-watch.ts';
import { REAL_LABEL } from '../support/real-nodes.ts';
import { NODES_PATH } from '../support/simulation.ts';
import type { Node, Pod, Stored } from './objects.ts';
import { fetchRealUsage, type RealUsage } from './real-usage.ts';
import { METRICS_GROUP } from './registration.ts';
import { createNotFoundError, createStatusError, type RequestContext, sendJson } from './request-context.ts';
import type { Simulator } from './simulator.ts';

const apiVersion = `${METRICS_GROUP}/v1beta1`;
const verbs = ['get', 'list'];
const DISCOVERY = {
  kind: 'APIResourceList',
  apiVersion: 'v1',
  groupVersion: apiVersion,
  resources: [
    { name: 'nodes', singularName: '', namespaced: false, kind: 'NodeMetrics', verbs },
    { name: 'pods', singularName: '', namespaced: true, kind: 'PodMetrics', verbs },
  ],
};

/** An autoscaler skips a new pod until it has been Ready for a whole window. */
const WINDOW = '1s';

/** In cores and bytes. */
export interface Usage {
  cpu: number;
  memory: number;
}

export const isMetricsRequest = ({ segments: [, group, version] }: RequestContext): boolean =>
  `${group}/${version}` === apiVersion;

export async function serveMetricsApi(simulator: Simulator, context: RequestContext): Promise<void> {
  const { segments, query, request, response } = context;
  const rest = segments.slice(3);
  if (!isMetricsRequest(context)) throw createNotFoundError();
  if (rest.length === 0) return sendJson(response, DISCOVERY);
  if (request.method !== 'GET' || query.get('watch') === 'true') {
    throw createStatusError(405, 'MethodNotAllowed', `${METRICS_GROUP} supports only get and list`);
  }
  const scope = rest[0] === 'namespaces' ? `/${rest.splice(0, 2).join('/')}` : '';
  const [resource, name, subresource] = rest;
  if (subresource) throw createNotFoundError();
  const realNodes = simulator.nodes.records.values().filter(({ labels, isFailed }) => labels[REAL_LABEL] && !isFailed);
  const real = await fetchRealUsage(simulator.client, realNodes.map(({ name }) => name).toArray());
  if (resource === 'pods') {
    return serveSamples(
      simulator,
      context,
      'PodMetrics',
      `/api/v1${scope}/pods`,
      name,
      createPodMeasurer(simulator, real),
    );
  }
  if (resource !== 'nodes' || scope) throw createNotFoundError();
  return serveSamples(simulator, context, 'NodeMetrics', NODES_PATH, name, createNodeMeasurer(simulator, real));
}

async function serveSamples<T extends Stored>(
  { client }: Simulator,
  { query, response, signal }: RequestContext,
  kind: string,
  path: string,
  name: string | undefined,
  measure: (object: T) => object | undefined,
): Promise<void> {
  const timestamp = new Date().toISOString();
  const buildSamples = (object: T) => {
    const { name, namespace, labels } = object.metadata;
    const metadata = { name, namespace, labels, creationTimestamp: timestamp };
    const measured = measure(object);
    return measured ? [{ kind, apiVersion, metadata, timestamp, window: WINDOW, ...measured }] : [];
  };
  if (name) {
    const [metrics] = buildSamples(await client.get<T>(`${path}/${name}`, { signal }));
    if (!metrics) throw createStatusError(404, 'NotFound', `${name} has no metrics, since it is not running`);
    return sendJson(response, metrics);
  }
  const selectors = {
    labelSelector: query.get('labelSelector') ?? undefined,
    fieldSelector: query.get('fieldSelector') ?? undefined,
    // Autoscalers poll by label. The watch cache serves that without reading the whole namespace from etcd.
    resourceVersion: query.get('labelSelector') ? '0' : undefined,
  };
  const items: object[] = [];
  for await (const page of listPages<T>(client, path, { query: selectors, signal })) {
    for (const object of page.items) items.push(...buildSamples(object));
  }
  sendJson(response, { kind: `${kind}List`, apiVersion, metadata: {}, items });
}

const formatQuantities = ({ cpu, memory }: Usage) => ({
  cpu: `${Math.round(cpu * 1e9)}n`,
  memory: `${Math.round(memory / 1024)}Ki`,
});

const isReachable = ({ nodes }: Simulator, name: string) => nodes.getSimulated(name)?.isFailed === false;

/** A pod's usage is shared evenly among its running containers. Sidecars use nothing. */
export function measureContainers(simulator: Simulator, pod: Pod): (Usage & { name: string })[] {
  const main = pod.status.containerStatuses?.filter(({ state }) => state.running) ?? [];
  if (main.length === 0 || !isReachable(simulator, pod.spec.nodeName)) return [];
  const sidecars = pod.status.initContainerStatuses?.filter(({ state }) => state.running) ?? [];
  const { cpu, memory } = simulator.pods.getScript(pod).getUsage();
  return [
    ...main.map(({ name }) => ({ name, cpu: cpu / main.length, memory: memory / main.length })),
    ...sidecars.map(({ name }) => ({ name, cpu: 0, memory: 0 })),
  ];
}

const createPodMeasurer = (simulator: Simulator, real: RealUsage) => (pod: Pod) => {
  const containers = (real.pods.get(pod.metadata.uid) ?? measureContainers(simulator, pod)).map((each) => ({
    name: each.name,
    usage: formatQuantities(each),
  }));
  return containers.length ? { containers } : undefined;
};

function createNodeMeasurer(simulator: Simulator, real: RealUsage) {
  const sums = new Map<string, Usage>();
  for (const { nodeName, cpuUsage, memoryUsage } of simulator.pods.listRecords()) {
    const sum = sums.get(nodeName) ?? { cpu: 0, memory: 0 };
    sums.set(nodeName, { cpu: sum.cpu + cpuUsage, memory: sum.memory + memoryUsage });
  }
  return ({ metadata: { name } }: Node) => {
    const usage = isReachable(simulator, name) ? (sums.get(name) ?? { cpu: 0, memory: 0 }) : real.nodes.get(name);
    return usage && { usage: formatQuantities(usage) };
  };
}
