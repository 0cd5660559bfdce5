// What a pod occupies on its node: k8s.io/component-helpers/resource, `PodRequests`.
import { parseQuantity } from '../../support/units.ts';
import {
  type Container,
  type ContainerPort,
  findContainerStatus,
  isSidecar,
  type Pod,
  type ResourceList,
} from '../objects.ts';

/** By resource name: millicores for `cpu`, and whole units for the rest. */
export type Amounts = Record<string, number>;

/** Rounds up, as Kubernetes does. The subtraction absorbs floating-point error. */
export const parseAmount = (resource: string, quantity: string): number =>
  Math.ceil(parseQuantity(quantity) * (resource === 'cpu' ? 1000 : 1) - 1e-6) || 0;

function addRequests(amounts: Amounts, requests: ResourceList = {}): Amounts {
  for (const [name, quantity] of Object.entries(requests))
    amounts[name] = (amounts[name] ?? 0) + parseAmount(name, quantity);
  return amounts;
}

/** With `allocated`, a running container counts with the requests in its status, which lag a pending resize. */
export function computePodRequests(pod: Pod, source: 'spec' | 'allocated'): Amounts {
  const { containers, initContainers = [], overhead, resources } = pod.spec;
  const getRequests = ({ name, resources }: Container) => {
    const status = source === 'allocated' ? findContainerStatus(pod.status, name) : undefined;
    return ((status?.state.running && status.resources) || resources)?.requests;
  };
  const total: Amounts = {};
  const initPeaks: Amounts[] = [];
  for (const container of initContainers) {
    if (isSidecar(container)) addRequests(total, getRequests(container));
    else initPeaks.push(addRequests({ ...total }, getRequests(container)));
  }
  for (const container of containers) addRequests(total, getRequests(container));
  for (const [name, amount] of initPeaks.flatMap(Object.entries)) total[name] = Math.max(total[name] ?? 0, amount);
  return addRequests(Object.assign(total, addRequests({}, resources?.requests)), overhead);
}

export function listHostPorts({ spec }: Pod): ContainerPort[] {
  const containers = [...(spec.initContainers?.filter(isSidecar) ?? []), ...spec.containers];
  return containers.flatMap(({ ports = [] }) => ports.filter(({ hostPort }) => hostPort));
}
