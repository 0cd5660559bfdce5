// Resolves an address of the cluster's network to a pod, as kube-proxy and the CNI would. The objects are read from the
// apiserver for each tunnel, so a route is never stale, and an idle gateway holds nothing.
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { isFinished, isReady } from '../../kube/status.ts';
import type { Address } from '../../spec/placement.ts';
import { getObjectKey, listContainers, type Pod } from '../objects.ts';
import { type PodTarget, RefusalError } from './route.ts';

interface ServicePort {
  name?: string;
  port: number;
  protocol: string;
  targetPort: number | string;
}

const getNamespacePath = (namespace: string | undefined) => `/api/v1/namespaces/${namespace}`;

const hasClusterIp = ({ spec }: KubeObject, ip: string): boolean => (spec.clusterIPs ?? [spec.clusterIP]).includes(ip);

export const isPodReady = ({ metadata, status }: Pod): boolean => !metadata.deletionTimestamp && isReady(status);

export const hasLabels = ({ metadata }: Pod, labels: Record<string, string>): boolean =>
  Object.entries(labels).every(([name, value]) => metadata.labels?.[name] === value);

export const findContainerPort = (pod: Pod, port: number | string): number | undefined =>
  typeof port === 'number'
    ? port
    : listContainers(pod)
        .flatMap(({ ports = [] }) => ports)
        .find(({ name }) => name === port)?.containerPort;

export class TargetResolver {
  readonly #api: ApiClient;
  /** By cluster IP, the path of the Service that last had it. */
  readonly #servicePaths = new Map<string, string>();

  constructor(api: ApiClient) {
    this.#api = api;
  }

  async findServiceByIp(ip: string): Promise<KubeObject | undefined> {
    const path = this.#servicePaths.get(ip);
    const known = path ? await this.#api.get(path).catch(ignoreStatus(404)) : undefined;
    if (known && hasClusterIp(known, ip)) return known;
    const service = (await this.#api.get<KubeList>('/api/v1/services')).items.find((each) => hasClusterIp(each, ip));
    if (service)
      this.#servicePaths.set(ip, `${getNamespacePath(service.metadata.namespace)}/services/${service.metadata.name}`);
    return service;
  }

  findServiceByName(namespace: string, name: string): Promise<KubeObject | undefined> {
    return this.#api.get(`${getNamespacePath(namespace)}/services/${name}`).catch(ignoreStatus(404));
  }

  async findPod({ host, port }: Address): Promise<PodTarget | undefined> {
    const { items } = await this.#api.get<KubeList<Pod>>('/api/v1/pods', {
      query: { fieldSelector: `status.podIP=${host}` },
    });
    const pods = items.filter(({ status }) => !isFinished(status));
    // Pods on the host network share their node's address.
    const hasPort = (pod: Pod) =>
      listContainers(pod).some(({ ports }) => ports?.some(({ containerPort }) => containerPort === port));
    const pod = pods.find(hasPort) ?? pods[0];
    if (!pod) return undefined;
    const services = await this.#api.get<KubeList>(`${getNamespacePath(pod.metadata.namespace)}/services`);
    return { pod, port, services: services.items.filter(({ spec }) => spec.selector && hasLabels(pod, spec.selector)) };
  }

  /** Returns a ready pod of the Service, or for a Service without a selector an address of its Endpoints. */
  async selectBackend(
    service: KubeObject,
    port: number,
    isPreferred: (pod: Pod) => boolean,
  ): Promise<PodTarget | Address> {
    const { metadata, spec } = service;
    const title = `the Service ${getObjectKey(service)}`;
    const servicePort = (spec.ports as ServicePort[] | undefined)?.find(
      (each) => each.port === port && each.protocol === 'TCP',
    );
    if (!servicePort) throw new RefusalError(`${title} has no TCP port ${port}`);
    if (!spec.selector) {
      const address = await this.#findEndpoint(service, servicePort.name ?? '');
      if (!address) throw new RefusalError(`${title} has neither a selector nor a ready endpoint`);
      return address;
    }
    const labelSelector = Object.entries(spec.selector)
      .map((label) => label.join('='))
      .join(',');
    const { items } = await this.#api.get<KubeList<Pod>>(`${getNamespacePath(metadata.namespace)}/pods`, {
      query: { labelSelector },
    });
    const ready = items.filter((pod) =>
      spec.publishNotReadyAddresses ? pod.status.podIP && !isFinished(pod.status) : isPodReady(pod),
    );
    if (ready.length === 0)
      throw new RefusalError(`${title} has no ready pod: ${items.length} match its selector ${labelSelector}`);
    const targets = ready.flatMap((pod) => {
      const podPort = findContainerPort(pod, servicePort.targetPort);
      return podPort ? { pod, port: podPort, services: [service] } : [];
    });
    const target = targets.find(({ pod }) => isPreferred(pod)) ?? targets[0];
    if (!target) throw new RefusalError(`no ready pod of ${title} has a port named ${servicePort.targetPort}`);
    return target;
  }

  async #findEndpoint({ metadata }: KubeObject, portName: string): Promise<Address | undefined> {
    const [endpoints, slices] = await Promise.all([
      this.#api.get(`${getNamespacePath(metadata.namespace)}/endpoints/${metadata.name}`).catch(ignoreStatus(404)),
      this.#api
        .get<KubeList>(`/apis/discovery.k8s.io/v1/namespaces/${metadata.namespace}/endpointslices`, {
          query: { labelSelector: `kubernetes.io/service-name=${metadata.name}` },
        })
        .catch(ignoreStatus(404)),
    ]);
    for (const { ports, addresses, endpoints: members } of [...(endpoints?.subsets ?? []), ...(slices?.items ?? [])]) {
      const port = ports?.find(({ name = '' }: ServicePort) => name === portName)?.port;
      const host =
        addresses?.[0].ip ?? members?.find(({ conditions }: KubeObject) => conditions?.ready !== false)?.addresses[0];
      if (port && host) return { host, port };
    }
    return undefined;
  }
}
