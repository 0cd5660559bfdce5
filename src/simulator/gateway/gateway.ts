// The apiserver opens a tunnel here (HTTP CONNECT) for each connection to a Service, a pod or a kubelet.
import type { Duplex } from 'node:stream';
import type { KubeObject } from '../../kube/objects.ts';
import { type Address, formatHostPort } from '../../spec/placement.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { type Cidr, parseCidrList, parseIp } from '../../support/ip.ts';
import { selectNetwork } from '../../support/networks.ts';
import { getObjectKey, type Pod } from '../objects.ts';
import { isMetricsAddress } from '../registration.ts';
import type { Simulator } from '../simulator.ts';
import { type PodTarget, RefusalError, type Route, type TunnelHandler } from './route.ts';
import { dialAddress, forwardTunnel } from './sockets.ts';
import { isPodReady, TargetResolver } from './targets.ts';

const SERVICE_NAME_PATTERN = /^([-a-z0-9]+)\.([-a-z0-9]+)\.svc(\.cluster\.local\.?)?$/;
/** An Endpoints object may name another Service, or its own. */
const MAX_HOPS = 4;
const KUBELET_PORT = 10_250;

/** The simulator's own servers. */
export interface LocalServers {
  metricsApi: TunnelHandler;
  createKubelet(nodeName: string, address: string): TunnelHandler;
}

interface Backend {
  handleTunnel: TunnelHandler;
  pod?: Pod;
}

const containsIp = (cidrs: Cidr[], host: string): boolean => {
  const ip = parseIp(host);
  return ip !== undefined && cidrs.some(({ first, last }) => first <= ip && ip <= last);
};

export class Gateway {
  readonly #simulator: Simulator;
  readonly #routes: Route[];
  readonly #resolver: TargetResolver;
  /** The tunnels to pods, with the key of each pod. */
  readonly #podTunnels = new Map<Duplex, string>();

  constructor(simulator: Simulator, routes: Route[]) {
    this.#simulator = simulator;
    this.#routes = routes;
    this.#resolver = new TargetResolver(simulator.client);
  }

  /** Answers a CONNECT to `authority`, which is `HOST:PORT`. */
  async openTunnel(authority: string, socket: Duplex, servers: LocalServers): Promise<void> {
    const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(authority) ?? [];
    try {
      const { handleTunnel, pod } = await this.#resolveAddress({ host, port: Number(port) }, servers, MAX_HOPS);
      if (pod && !socket.destroyed) this.#trackTunnel(socket, pod);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      handleTunnel(socket);
    } catch (error) {
      if (!(error instanceof RefusalError)) logIgnoredError(`opening a tunnel to ${authority}`)(error);
      // The apiserver reports the reason phrase, and discards the body.
      socket.end(`HTTP/1.1 502 kubeling: ${getErrorMessage(error).replace(/[^ -~]+/g, ' ')}\r\n\r\n`);
    }
  }

  /** The apiserver pools its tunnels, so those whose route may have changed must be closed. */
  closePodTunnels(isAffected: (podKey: string) => boolean = () => true): void {
    for (const [socket, podKey] of this.#podTunnels) if (isAffected(podKey)) socket.destroy();
  }

  #trackTunnel(socket: Duplex, pod: Pod): void {
    const { changes } = this.#simulator.pods;
    const key = getObjectKey(pod);
    const closeIfUnready = (changed: Pod | undefined) => {
      if (changed && Number(changed.metadata.resourceVersion) <= Number(pod.metadata.resourceVersion)) return;
      if (!changed || (isPodReady(pod) && !isPodReady(changed))) socket.destroy();
    };
    this.#podTunnels.set(socket, key);
    changes.on(key, closeIfUnready);
    socket.on('close', () => {
      this.#podTunnels.delete(socket);
      changes.off(key, closeIfUnready);
    });
  }

  async #resolveAddress(address: Address, servers: LocalServers, hopsLeft: number): Promise<Backend> {
    const { config, nodes } = this.#simulator;
    const { networking } = config;
    const { host, port } = address;
    if (isMetricsAddress(config, address)) return { handleTunnel: servers.metricsApi };
    const node = nodes.records.values().find(({ isSimulated, addresses }) => isSimulated && addresses.includes(host));
    if (node && port === config.advertise.port) return { handleTunnel: servers.createKubelet(node.name, host) };
    // A real kubelet, and not a pod on its host network.
    const isRealNode = !node && nodes.records.values().some(({ addresses }) => addresses.includes(host));
    if (isRealNode && port === KUBELET_PORT) return { handleTunnel: forwardTunnel(await dialAddress(address)) };

    const [, serviceName, namespace] = SERVICE_NAME_PATTERN.exec(host) ?? [];
    if (serviceName || containsIp(parseCidrList(networking.serviceSubnet), host)) {
      const service = await (serviceName && namespace
        ? this.#resolver.findServiceByName(namespace, serviceName)
        : this.#resolver.findServiceByIp(host));
      if (!service) throw new RefusalError(`no Service has the address ${host}`);
      return this.#resolveService(service, port, servers, hopsLeft);
    }

    const target = parseIp(host) === undefined ? undefined : await this.#resolver.findPod(address);
    if (target) return this.#routeToPod(target);
    if (node) throw new RefusalError(`the node ${node.name} is simulated, so nothing listens on its port ${port}`);
    const podSubnets = parseCidrList(networking.podSubnet);
    const simulatedNetworks = podSubnets.flatMap(({ family }) => [
      selectNetwork('nodes', family, networking),
      selectNetwork('loadBalancers', family, networking),
    ]);
    if (!isRealNode && containsIp([...podSubnets, ...simulatedNetworks], host))
      throw new RefusalError(`nothing listens on the simulated address ${formatHostPort(address)}`);
    // What remains is the user's own: an ExternalName, an address in Endpoints, or another port of a real node.
    return { handleTunnel: forwardTunnel(await dialAddress(address)) };
  }

  async #resolveService(service: KubeObject, port: number, servers: LocalServers, hopsLeft: number): Promise<Backend> {
    if (hopsLeft === 0) throw new RefusalError(`the endpoints of the Service ${getObjectKey(service)} form a loop`);
    const backend = service.spec.externalName
      ? { host: service.spec.externalName as string, port }
      : await this.#resolver.selectBackend(
          service,
          port,
          (pod) => !!this.#simulator.replacements.find(pod)?.getState(pod),
        );
    return 'pod' in backend ? this.#routeToPod(backend) : this.#resolveAddress(backend, servers, hopsLeft - 1);
  }

  async #routeToPod(target: PodTarget): Promise<Backend> {
    for (const route of this.#routes) {
      const handler = route(target);
      if (handler) return { handleTunnel: await handler, pod: target.pod };
    }
    throw new RefusalError(`no route leads to the pod ${getObjectKey(target.pod)}`);
  }
}
