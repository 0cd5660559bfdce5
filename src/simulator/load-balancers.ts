// Assigns addresses to LoadBalancer Services and to Ingresses, as a cloud provider and an ingress controller would.
import type { KubeObject } from '../kube/objects.ts';
import { KubelingError } from '../support/errors.ts';
import { type IpFamily, parseCidrList } from '../support/ip.ts';
import { type Networking, selectNetwork } from '../support/networks.ts';
import { SIMULATE_LABEL } from '../support/simulation.ts';
import { AddressPool, type AddressRange, getHostRange } from './addresses.ts';
import type { SimulatorClient } from './client.ts';
import type { ObjectCache } from './object-cache.ts';
import { getObjectKey } from './objects.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';

const API_ROOTS = { services: '/api/v1', ingresses: '/apis/networking.k8s.io/v1' };
type Resource = keyof typeof API_ROOTS;

export const getCollectionPath = (resource: Resource): string => `${API_ROOTS[resource]}/${resource}`;

const getObjectPath = (resource: Resource, key: string) =>
  `${API_ROOTS[resource]}/namespaces/${key.replace('/', `/${resource}/`)}`;

const getIngressClassName = ({ metadata, spec }: KubeObject): string | undefined =>
  spec.ingressClassName ?? metadata.annotations?.['kubernetes.io/ingress.class'];

function needsAddress(resource: Resource, object: KubeObject): boolean {
  const { metadata, spec, status } = object;
  if (
    metadata.deletionTimestamp ||
    metadata.labels?.[SIMULATE_LABEL] === 'false' ||
    status?.loadBalancer?.ingress?.length
  )
    return false;
  // A Service with a class belongs to another controller.
  return resource === 'services'
    ? spec.type === 'LoadBalancer' && !spec.loadBalancerClass
    : Boolean(getIngressClassName(object));
}

export class LoadBalancerController {
  readonly #client: SimulatorClient;
  readonly #queue: WorkQueue;
  readonly #cache: ObjectCache;
  readonly #networking: Networking;
  readonly #pool = new AddressPool();
  readonly #ranges = new Map<IpFamily, AddressRange>();
  /** By resource and object key. */
  readonly #addresses = { services: new Map<string, string[]>(), ingresses: new Map<string, string[]>() };

  constructor(client: SimulatorClient, queue: WorkQueue, cache: ObjectCache, networking: Networking) {
    this.#client = client;
    this.#queue = queue;
    this.#cache = cache;
    this.#networking = networking;
  }

  createHandler(resource: Resource): EventHandler<KubeObject> {
    return {
      listKeys: () => this.#addresses[resource].keys(),
      onDelete: (key) => this.#setAddresses(resource, key, []),
      onUpdate: (object) => {
        const key = getObjectKey(object);
        const entries: { ip?: string }[] = object.status?.loadBalancer?.ingress ?? [];
        this.#setAddresses(
          resource,
          key,
          entries.flatMap(({ ip }) => ip ?? []),
        );
        if (needsAddress(resource, object)) this.#enqueue(resource, key);
      },
    };
  }

  #enqueue(resource: Resource, key: string): void {
    this.#queue.add(getObjectPath(resource, key), (object: KubeObject) => this.#assignAddresses(resource, object));
  }

  #setAddresses(resource: Resource, key: string, addresses: string[]): void {
    const addressesByKey = this.#addresses[resource];
    for (const address of addresses) this.#pool.retain(address);
    for (const address of addressesByKey.get(key) ?? []) this.#pool.release(address);
    if (addresses.length) addressesByKey.set(key, addresses);
    else addressesByKey.delete(key);
  }

  #hasSimulatedClass(ingress: KubeObject): Promise<boolean> {
    const key = getObjectKey(ingress);
    return this.#cache.evaluate(
      (lookup) => lookup('ingressclasses', getIngressClassName(ingress) ?? '')?.isSimulated === true,
      ({ result, subscribe }) => {
        if (!result) subscribe(key, () => this.#enqueue('ingresses', key));
        return result;
      },
    );
  }

  async #assignAddresses(resource: Resource, object: KubeObject): Promise<void> {
    if (!needsAddress(resource, object) || (resource === 'ingresses' && !(await this.#hasSimulatedClass(object))))
      return;
    const key = getObjectKey(object);
    const families: IpFamily[] = object.spec.ipFamilies ?? [parseCidrList(this.#networking.serviceSubnet)[0].family];
    const getRange = (family: IpFamily) =>
      this.#ranges.getOrInsertComputed(family, () =>
        getHostRange(selectNetwork('loadBalancers', family, this.#networking)),
      );
    const allocated = this.#pool.allocateAll(families.map(getRange));
    if (allocated.length === 0)
      throw new KubelingError('Every load balancer address is in use. Delete some Services or Ingresses.');
    const addresses: string[] = object.spec.loadBalancerIP ? [object.spec.loadBalancerIP] : allocated;
    this.#setAddresses(resource, key, addresses);
    for (const address of allocated) this.#pool.release(address);
    const status = { ...object.status, loadBalancer: { ingress: addresses.map((ip) => ({ ip })) } };
    await this.#client.write(`${resource}/status`, 'PUT', `${getObjectPath(resource, key)}/status`, {
      ...object,
      status,
    });
  }
}
