import type { KubeObject } from '../../../kube/objects.ts';
import { LOOPBACK } from '../../../support/ports.ts';
import { getSortedEntries } from '../../../support/records.ts';
import { parseQuantity } from '../../../support/units.ts';
import type { PodSources } from './pod-sources.ts';

export interface FieldSelectors {
  fieldRef?: { fieldPath: string };
  resourceFieldRef?: { resource: string; containerName?: string; divisor?: string };
}

export function readPodField(pod: KubeObject, fieldPath: string): string {
  // The process listens on this machine, which does not have the pod's address.
  if (fieldPath.startsWith('status.podIP')) return LOOPBACK;
  if (fieldPath === 'status.hostIPs') return pod.status.hostIPs?.map(({ ip }: KubeObject) => ip).join(',') ?? '';
  const [, section = '', field = '', key] = /^(\w+)\.(\w+)(?:\['(.*)'\])?$/.exec(fieldPath) ?? [];
  const value = pod[section]?.[field] ?? '';
  if (key !== undefined) return Object.hasOwn(value, key) ? value[key] : '';
  if (typeof value === 'string') return value;
  return getSortedEntries<string>(value)
    .map(([name, text]) => `${name}=${JSON.stringify(text)}`)
    .join('\n');
}

export async function readDownwardValue(
  sources: PodSources,
  pod: KubeObject,
  container: KubeObject,
  { fieldRef, resourceFieldRef }: FieldSelectors,
): Promise<string> {
  if (!resourceFieldRef) return readPodField(pod, fieldRef?.fieldPath ?? '');
  const { containerName, resource, divisor } = resourceFieldRef;
  const [kind = '', name = ''] = resource.split('.');
  const containers: KubeObject[] = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])];
  const { resources } = containers.find((each) => each.name === containerName) ?? container;
  const quantity =
    resources?.[kind]?.[name] ?? (kind === 'limits' ? (await sources.getNode()).status.allocatable[name] : undefined);
  // In thousandths, so that 300m divided by 100m is exactly 3.
  const toMillis = (text = '0') => Math.round(parseQuantity(text) * 1000);
  return String(Math.ceil(toMillis(quantity) / (toMillis(divisor) || 1000)));
}
