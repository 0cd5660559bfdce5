import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../kube/objects.ts';
import type { SimulatorClient } from '../client.ts';
import type { Condition } from './objects.ts';

/** What one reconcile of one object can use. */
export interface ReconcileContext {
  client: SimulatorClient;
  path: string;
  /** The namespace of the Secrets of ClusterIssuers. */
  clusterResourceNamespace: string;
  /** The apiserver's CA certificate. */
  clusterCa: string;
  /** Returns undefined for a missing object. The reconcile runs again when that object changes. */
  readDependency(path: string): Promise<KubeObject | undefined>;
  readSecret(namespace: string | undefined, name: string): Promise<KubeObject | undefined>;
  requeueAt(time: number): void;
}

export const formatTimestamp = (time: number | Date): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');

/** Replaces the status with `fields` and one Ready condition, unless it has them already. */
export async function updateStatus(
  { client, path }: ReconcileContext,
  object: KubeObject,
  ready: Omit<Condition, 'type'>,
  fields: object = {},
): Promise<void> {
  const previous = (object.status?.conditions as Condition[] | undefined)?.find(({ type }) => type === 'Ready');
  const lastTransitionTime =
    previous?.status === ready.status ? previous.lastTransitionTime : formatTimestamp(Date.now());
  const condition = { type: 'Ready', ...ready, observedGeneration: object.metadata.generation, lastTransitionTime };
  const status = JSON.parse(JSON.stringify({ ...fields, conditions: [condition] }));
  if (!isDeepStrictEqual(status, object.status))
    await client.save(`${object.kind.toLowerCase()}s/status`, 'PUT', `${path}/status`, { ...object, status });
}
