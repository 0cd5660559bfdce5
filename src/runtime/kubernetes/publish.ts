import type { V1Node } from '#kubernetes-types';
import { ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { isReady } from '../../kube/status.ts';
import type { ComponentSpec, Port } from '../../spec/component.ts';
import type { Address } from '../../spec/placement.ts';
import type { HostCluster, OperationOptions } from '../../spec/runtime.ts';
import { KubelingError } from '../../support/errors.ts';
import { waitUntil } from '../../support/wait.ts';
import type { HostClient } from './host.ts';
import { getPublicServiceName } from './names.ts';
import { buildService } from './service.ts';

/** The timeout for a load balancer for which the host reports no progress, or only failures. */
const LOAD_BALANCER_TIMEOUT_MS = 30_000;

/** Publishes one port through a node port or load balancer, and returns its address. */
export async function publishPort(
  host: HostClient,
  root: KubeObject,
  spec: ComponentSpec,
  port: string,
  options: OperationOptions & { settings?: HostCluster },
): Promise<Address> {
  const { signal, settings } = options;
  const { defaultPort, requested } = spec.ports[port] as Port;
  const serviceFields =
    settings?.access === 'node-port'
      ? { type: 'NodePort', ports: [{ port: defaultPort, nodePort: requested }] }
      : { type: 'LoadBalancer', ports: [{ port: requested ?? defaultPort, targetPort: defaultPort }] };
  const appliedService = await host.apply(
    root,
    buildService(host.id, spec, [], getPublicServiceName(host.id, spec.name), serviceFields),
    signal,
  );
  const [given] = appliedService.spec.ports;
  return serviceFields.type === 'NodePort'
    ? { host: settings?.address ?? (await findNodeAddress(host, signal)), port: given.nodePort }
    : { host: settings?.address ?? (await waitForLoadBalancer(host, appliedService, options)), port: given.port };
}

/** Uses the oldest ready node, so that the address is as stable as possible. */
async function findNodeAddress(host: HostClient, signal: AbortSignal): Promise<string> {
  const list = await host.api.get<KubeList<V1Node & KubeObject>>('/api/v1/nodes', { signal }).catch(ignoreStatus(403));
  const addresses = (list?.items ?? [])
    .filter((node) => isReady(node.status))
    .sort((a, b) => String(a.metadata.creationTimestamp).localeCompare(String(b.metadata.creationTimestamp)))
    .flatMap((node) => node.status?.addresses ?? []);
  const found = addresses.find(({ type }) => type === 'ExternalIP') ?? addresses.find((a) => a.type === 'InternalIP');
  if (found) return found.address;
  throw new KubelingError(
    `Cannot tell where the host's node ports are reached: ${list ? 'no node is ready' : 'you may not list its nodes'}.\n` +
      'Set host.address to the address of a node.',
  );
}

async function waitForLoadBalancer(
  host: HostClient,
  appliedService: KubeObject,
  { signal, onProgress }: OperationOptions,
): Promise<string> {
  const since = Date.now();
  const poll = async (): Promise<string | undefined> => {
    const current = await host.find('Service', appliedService.metadata.name, signal);
    const [ingress] = current?.status.loadBalancer.ingress ?? [];
    if (ingress) return ingress.hostname ?? ingress.ip;
    onProgress?.('load balancer', "Waiting for the host's load balancer");
    if (Date.now() - since < LOAD_BALANCER_TIMEOUT_MS) return;
    const [event] = await host.listEvents(appliedService.metadata.uid);
    if (event ? event.type === 'Normal' : current?.metadata.finalizers) return;
    throw new KubelingError(
      `The host gave the Service ${appliedService.metadata.name} no load balancer.\n` +
        `  ${event?.message ?? 'Nothing on the host has begun to make one.'}\n` +
        'Use --host-access port-forward or node-port.',
    );
  };
  return waitUntil(poll, { signal, intervalMs: 250 });
}
