// Compiled against the built package, never run. Each @ts-expect-error marks a line that must not compile.
import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { ApiError, type Cluster, ComponentExitError, type KubeObject, WaitTimeoutError } from 'kubeling';
import { expectTypeOf } from 'vitest';

declare const cluster: Cluster;
declare const name: string;

interface Widget {
  metadata: { name: string };
  spec: { size: number };
}

const deployment = await cluster.get('deployment/web');
expectTypeOf(deployment.status.readyReplicas).toEqualTypeOf<number | undefined>();
expectTypeOf(deployment.metadata.name).toEqualTypeOf<string>();
expectTypeOf(deployment.metadata.creationTimestamp).toEqualTypeOf<string | undefined>();
expectTypeOf(await cluster.get(`deploy/${name}`)).toEqualTypeOf(deployment);
expectTypeOf(await cluster.get('Deployments.apps/web')).toEqualTypeOf(deployment);
expectTypeOf(await cluster.get(deployment)).toEqualTypeOf(deployment);
expectTypeOf(await cluster.list('deployments')).toEqualTypeOf([deployment]);
// @ts-expect-error
deployment.status.readyReplica;
// @ts-expect-error
await cluster.waitFor('pod/web', (pod) => pod.status.phaze === 'Running');
await cluster.waitFor('pod/web', (pod) => pod.status.phase === 'Running', { timeout: '5s' });

await cluster.patch('deployment/web', { spec: { replicas: 3, paused: null }, metadata: { labels: { app: null } } });
await cluster.patch('deployment/web', { spec: { template: { spec: { containers: [{ name, $patch: 'delete' }] } } } });
await cluster.patch('deployment/web', [{ op: 'remove', path: '/spec/replicas' }]);
await cluster.patch('widget/a', { spec: { anything: [1] }, metadata: { finalizers: null } });
// @ts-expect-error
await cluster.patch('deployment/web', { spec: { replica: 3 } });
// @ts-expect-error
await cluster.patch('deployment/web', { spec: { replicas: '3' } });

// Other kinds are untyped, unless the caller names a type.
expectTypeOf(await cluster.get('widget/a')).toEqualTypeOf<KubeObject>();
expectTypeOf(await cluster.get('jobs.batch.volcano.sh/a')).toEqualTypeOf<KubeObject>();
expectTypeOf(await cluster.get(name)).toEqualTypeOf<KubeObject>();
expectTypeOf(await cluster.list(name)).toEqualTypeOf<KubeObject[]>();
expectTypeOf((await cluster.get<Widget>('widget/a')).spec.size).toBeNumber();
expectTypeOf((await cluster.waitFor('widget/a', (widget: Widget) => widget.spec.size)).spec.size).toBeNumber();
export const annotated: Widget = await cluster.get('widget/a');
const [applied] = await cluster.apply('widget.yaml');
expectTypeOf(await cluster.get(applied)).toEqualTypeOf<KubeObject>();

// The models of @kubernetes/client-node declare a Date where JSON has a string.
const pod = await cluster.get<V1Pod>('pod/web');
expectTypeOf(pod.status?.startTime).toEqualTypeOf<string | undefined>();
await cluster.patch<V1Pod>('pod/web', { metadata: { labels: { app: 'web' } } });
await cluster.webhook<V1Deployment>({
  resources: 'deployments',
  validate: ({ metadata }) => expectTypeOf(metadata?.creationTimestamp).toEqualTypeOf<string | undefined>(),
});
await cluster.apply(deployment);

export function describeError(error: unknown): number | string | undefined {
  if (error instanceof ApiError) return error.status;
  if (error instanceof WaitTimeoutError) return error.timeoutMs;
  return error instanceof ComponentExitError ? (error.exitCode ?? error.component) : undefined;
}

// @ts-expect-error
cluster.session;
