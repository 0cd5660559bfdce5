import type { KubeObject } from '../../kube/objects.ts';
import type { ComponentSpec, Port } from '../../spec/component.ts';
import type { PlacementResolver } from '../../spec/placement.ts';
import type { HostCluster, OperationOptions } from '../../spec/runtime.ts';
import { KubelingError } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import { mapValues } from '../../support/records.ts';
import { assignAddresses, toDialAddress } from '../ports.ts';
import type { HostClient } from './host.ts';
import { getWorkloadName } from './names.ts';
import { publishPort } from './publish.ts';
import { buildService } from './service.ts';
import { getForwardedAddresses, type PlacedComponent } from './state.ts';
import { DATA_DIRECTORY, FILES_DIRECTORY, getWildcardAddress } from './workload.ts';

type Placed = Record<string, PlacedComponent>;

/** A node port or load balancer is open to the host's whole network, so only TLS ports are published. */
const isPublished = ({ ports, probe }: ComponentSpec, port: string, { access }: HostCluster = {}): boolean =>
  (access === 'node-port' || access === 'load-balancer') &&
  ports[port]?.audience === 'user' &&
  probe?.port === port &&
  probe.caName !== undefined;

const isForUser = ({ audience, requested }: Port): boolean => audience === 'user' || requested !== undefined;

/** Assigns the local ports. It creates no objects. */
export async function placePorts(
  specs: ComponentSpec[],
  earlier: Placed,
  { settings, ...options }: { settings?: HostCluster; reassignPorts?: string[]; dryRun?: boolean },
): Promise<Placed> {
  const toForward = specs.map((spec) => {
    const ports = Object.entries(spec.ports).filter(
      ([name, port]) => isForUser(port) && !isPublished(spec, name, settings),
    );
    return { ...spec, ports: Object.fromEntries(ports) };
  });
  const assigned = await assignAddresses(toForward, mapValues(earlier, getForwardedAddresses), options);
  const placed = { ...earlier };
  for (const spec of specs) {
    const ports = mapValues(spec.ports, ({ defaultPort }, name) => ({
      number: defaultPort,
      forwarded: assigned[spec.name]?.[name],
      published: earlier[spec.name]?.ports[name]?.published,
    }));
    placed[spec.name] = { ports, serviceIp: earlier[spec.name]?.serviceIp };
  }
  return placed;
}

/** Creates a component's Services, and records their addresses. */
export async function placeServices(
  host: HostClient,
  root: KubeObject,
  spec: ComponentSpec,
  placed: PlacedComponent,
  options: OperationOptions & { settings?: HostCluster },
): Promise<void> {
  const shared = Object.keys(spec.ports).filter((port) => spec.ports[port]?.audience !== 'self');
  if (!shared.length) return;
  const draft = buildService(host.id, spec, shared, getWorkloadName(host.id, spec.name));
  placed.serviceIp = (await host.apply(root, draft, options.signal)).spec.clusterIP;
  for (const [name, port] of Object.entries(placed.ports)) {
    if (isPublished(spec, name, options.settings)) port.published = await publishPort(host, root, spec, name, options);
  }
}

/** Peers use each other's Service IPs, so the host needs no DNS. A dry run has none, and shows the Service's name. */
export const createPodPlacement =
  (id: string, placed: Placed, specs: ComponentSpec[]): PlacementResolver =>
  (own) => {
    const isPrivate = (component: string, port: string) =>
      specs.find(({ name }) => name === component)?.ports[port]?.audience === 'self';
    const getServiceHost = (component: string) => placed[component]?.serviceIp ?? getWorkloadName(id, component);
    return {
      getFilePath: (name) => `${FILES_DIRECTORY}/${name}`,
      getDataDirectory: () => DATA_DIRECTORY,
      listen: (port) => ({
        host: isPrivate(own, port) ? LOOPBACK : getWildcardAddress(placed[own]?.serviceIp),
        port: getPlacedPort(placed, own, port).number,
      }),
      getPeerAddress: (component, port) => ({
        host: isPrivate(component, port) ? LOOPBACK : getServiceHost(component),
        port: getPlacedPort(placed, component, port).number,
      }),
      getHostnames: () => {
        const outside = Object.values(placed[own]?.ports ?? {}).flatMap(
          (port) => port.published ?? port.forwarded ?? [],
        );
        const inside = ['localhost', LOOPBACK, getWorkloadName(id, own), getServiceHost(own)];
        return [...new Set([...inside, ...outside.map((address) => toDialAddress(address).host)])];
      },
    };
  };

export function getPlacedPort(placed: Placed, component: string, port: string) {
  const found = placed[component]?.ports[port];
  if (!found) throw new KubelingError(`The cluster has no component ${component} with a port named ${port}.`);
  return found;
}
