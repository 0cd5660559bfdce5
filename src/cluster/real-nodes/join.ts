// Makes running node containers members of the cluster. Their addresses are known only once they run.
import { getFlagValue } from '../../components/flags.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Issuer } from '../../pki/issuer.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { traceStep } from '../../support/debug.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { appendErrorMessage } from '../../support/errors.ts';
import { APISERVER } from '../../support/names.ts';
import { raceAbort, settlePromises, waitUntil } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { formatCommand } from '../record.ts';
import type { LaunchOptions } from '../supervisor/launch.ts';
import { createExitError } from '../supervisor/start-error.ts';
import { runWithClusterTimeout } from '../timeout.ts';
import { ensureClusterObjects } from './cluster-objects.ts';
import {
  assertCommandSucceeded,
  listNodeSpecs,
  listRunningNodes,
  type NodeSpec,
  openNodeHost,
  runNodeCommand,
} from './commands.ts';
import { admitReadyNode, isNodeFailed, markKubeletStarting, reconcileNodeObjects } from './node-objects.ts';

const POLL_INTERVAL_MS = 25;

export interface JoinOptions {
  signal?: AbortSignal;
  /** The nodes whose kubelet does not run, although their Node may still be Ready. */
  starting?: string[];
}

interface Member {
  spec: NodeSpec;
  node: KubeObject;
  ip: string;
}

const formatRoutes = (members: Member[]): string[] => members.map(({ node, ip }) => `${node.spec.podCIDR}=${ip}`);

/** Reconciles the Nodes and routes, starts each kubelet that should run, and waits until those nodes are Ready. */
export function joinRealNodes(controlPlane: ControlPlane, options: JoinOptions = {}): Promise<void> {
  const { name, settings } = controlPlane;
  return runWithClusterTimeout('Making the real nodes ready', settings, options.signal, (signal) =>
    joinRunningNodes(controlPlane, { ...options, signal }),
  ).catch((error) => {
    if (!(error instanceof WaitTimeoutError) || options.signal?.aborted) throw error;
    throw appendErrorMessage(error, `Read a node's log with: ${formatCommand(name, 'logs NODE')}`);
  });
}

async function joinRunningNodes(
  controlPlane: ControlPlane,
  { signal, starting = [] }: JoinOptions & { signal: AbortSignal },
): Promise<void> {
  const { settings, record, runtime } = controlPlane;
  const { networking } = settings;
  const [api, host] = await Promise.all([controlPlane.getApiClient(), openNodeHost(controlPlane)]);
  const specs = listNodeSpecs(controlPlane);
  const retired = record.retired?.map(({ name }) => name) ?? [];
  const [nodes, running, apiserverIp] = await Promise.all([
    reconcileNodeObjects(api, specs, { networking, retired, signal }),
    listRunningNodes(controlPlane),
    host.getIp(APISERVER),
    specs.length > 0 && ensureClusterObjects(api, networking, signal),
  ]);
  const members = await Promise.all(
    running.map(
      async (spec): Promise<Member> => ({
        spec,
        node: nodes.get(spec.name) as KubeObject,
        ip: (await host.getIp(spec.name)) ?? '',
      }),
    ),
  );
  const issuer = new Issuer(controlPlane.pki);

  const connectMember = async (member: Member): Promise<void> => {
    const { spec, node, ip } = member;
    const { name } = spec;
    const isFailed = isNodeFailed(node);
    if (starting.includes(name) && !isFailed) await markKubeletStarting(api, node, signal);
    const { cert, key } = issuer.issue({ caName: 'ca', commonName: `system:node:${name}`, hosts: [name, ip] });
    const env = {
      NODE_IP: ip,
      POD_CIDR: node.spec.podCIDR,
      APISERVER_ADDRESS: `${apiserverIp}:${getFlagValue(controlPlane.getSpec(APISERVER), 'secure-port')}`,
      KUBELET: isFailed ? 'halt' : 'start',
      SERVING_CERTIFICATE: `${cert.trim()}\n${key}`,
    };
    const routes = formatRoutes(members.filter((other) => other !== member));
    await runNodeCommand(controlPlane, name, ['connect', ...routes], { env, signal });
    if (isFailed) return;
    const exit = await traceStep(`Waiting until the node ${name} is Ready`, () =>
      Promise.race([
        waitUntil(() => admitReadyNode(api, name, signal), { signal, intervalMs: POLL_INTERVAL_MS }).then(
          () => undefined,
        ),
        runtime.waitForExit(name, signal),
      ]),
    );
    if (exit) throw await createExitError(controlPlane, name, exit, 'while starting');
  };

  const routeGateway = async (): Promise<void> => {
    if (!running[0]) return;
    const result = await host.setRoutes('simulator', running[0], formatRoutes(members), signal);
    assertCommandSucceeded(result, 'Routing the gateway to the pods', 'Check that the engine allows NET_ADMIN.');
  };
  await settlePromises([...members.map(connectMember), traceStep('Routing the gateway', routeGateway)]);
}

/** Returns the launch hooks of the nodes among `specs`. They join together, because each needs the others' addresses. */
export function createJoinHooks(controlPlane: ControlPlane, specs: ComponentSpec[]): LaunchOptions['after'] {
  const starting = specs.filter(({ node }) => node).map(({ name }) => name);
  const joined = Promise.withResolvers<void>();
  let pendingCount = starting.length;
  const waitForJoin = (signal: AbortSignal): Promise<void> => {
    if (--pendingCount > 0) return raceAbort(joined.promise, signal);
    // A failure aborts the signal of the others.
    return joinRealNodes(controlPlane, { signal, starting }).then(joined.resolve);
  };
  return Object.fromEntries(starting.map((name) => [name, waitForJoin]));
}
