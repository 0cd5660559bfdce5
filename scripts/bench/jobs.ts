// Pieces of work that several benchmarks share.
import { type Cluster, type ClusterConfig, createCluster, type KubeObject, openCluster } from 'kubeling';
import { kubeling, runtimeConfig, writeConfigFile } from '../../test/support/kubeling.ts';
import { crd, deployment, namespace } from '../../test/support/objects.ts';
import { type Figures, measureMs } from './measure.ts';

const LONG = { timeout: '90m' };

export const createRange = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

export const waitForReplicas = (cluster: Cluster, { kind, metadata, spec }: KubeObject): Promise<unknown> =>
  cluster.waitFor<KubeObject>(`${kind}/${metadata.name}`, ({ status }) => status?.readyReplicas === spec.replicas, {
    ...LONG,
    namespace: metadata.namespace,
  });

/** Applies workloads, and waits until all their pods are Running and Ready. */
export async function runWorkloads(cluster: Cluster, ...workloads: KubeObject[]): Promise<void> {
  await cluster.apply(workloads);
  await Promise.all(workloads.map((each) => waitForReplicas(cluster, each)));
}

export const widget = (name: string, metadata = {}, kind = 'Widget') => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, ...metadata },
});

/** What a typical test leaves: a namespace, a Deployment, a Service and a custom object. */
export function createTypicalObjects(pods = 10, kind = 'Widget'): KubeObject[] {
  const where = { namespace: 'test' };
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web', ...where },
    spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
  };
  return [namespace('test'), deployment('web', pods, where), service, widget('one', where, kind)];
}

export async function runTypicalTest(cluster: Cluster, pods: number, newKind?: string): Promise<void> {
  const objects = createTypicalObjects(pods, newKind);
  await cluster.apply(newKind ? [crd(newKind), ...objects] : objects);
  await waitForReplicas(cluster, objects[1] as KubeObject);
}

export async function withCluster<T>(
  config: ClusterConfig,
  work: (cluster: Cluster) => Promise<T>,
  create = createCluster,
): Promise<T> {
  const cluster = await create({ ...runtimeConfig, ...config });
  try {
    return await work(cluster);
  } finally {
    await cluster.delete();
  }
}

/** Creates a named cluster through the command line and runs a first pod, then does `more` and deletes it. */
export async function measureCliCluster(
  config: ClusterConfig,
  more = async (_cluster: Cluster): Promise<Figures> => ({}),
): Promise<Figures> {
  const file = writeConfigFile(config);
  const startTime = performance.now();
  const ready = await measureMs(() => kubeling(['create', 'cluster', '--config', file]));
  const cluster = await openCluster();
  await runWorkloads(cluster, deployment('first'));
  const firstPod = performance.now() - startTime;
  const figures = await more(cluster);
  await cluster[Symbol.asyncDispose]();
  return { ready, firstPod, ...figures, delete: await measureMs(() => kubeling(['delete', 'cluster'])) };
}

/** vitest transforms a linked package, which it would not do to an installed one. */
export const renderVitestConfig = (config: ClusterConfig = {}): string => `
  import { kubeling } from 'kubeling/vitest/plugin';
  export default { plugins: [kubeling(${JSON.stringify(config)})], test: { server: { deps: { external: [/dist/] } } } };`;
