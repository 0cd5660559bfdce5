import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Runtime, RuntimeContext } from '../../spec/runtime.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import type { EngineCapabilities } from './capabilities.ts';
import { describeEndpoint } from './endpoint.ts';
import { type Engine, EngineApiError, ignoreEngineStatus } from './engine.ts';
import { getNetworkName, getResourceLabels } from './names.ts';

const inspect = (engine: Engine, name: string) =>
  engine.call(`look up the network ${name}`, (docker) => docker.getNetwork(name).inspect());

/** Returns the ID of the cluster's network, and creates the network if it is missing. */
export async function ensureNetwork(engine: Engine, context: RuntimeContext): Promise<string> {
  const Name = getNetworkName(context);
  const present = await inspect(engine, Name).catch(ignoreEngineStatus(404));
  if (present) return present.Id;
  const config = { Name, Driver: 'bridge', CheckDuplicate: true, Labels: getResourceLabels(context) };
  try {
    return (await engine.call(`create the network ${Name}`, (docker) => docker.createNetwork(config))).id;
  } catch (cause) {
    if (!(cause instanceof EngineApiError && /address pool/.test(cause.reason))) throw cause;
    const advice = "Delete clusters or networks that you do not need, or widen the engine's `default-address-pools`.";
    throw new KubelingError(`${cause.message}\n${advice}`, { cause });
  }
}

/** Lets containers reach a loopback port of this machine. */
export async function exposePort(
  engine: Engine,
  context: RuntimeContext,
  { routeToHost }: EngineCapabilities,
  port: number,
): ReturnType<Runtime['exposePort']> {
  // A VM forwards connections to this name to the host's loopback interface.
  if (routeToHost === 'name') return { host: 'host.docker.internal', port, close: () => {} };
  const createError = (reason: string) =>
    new KubelingError(
      `Containers of the Docker engine at ${describeEndpoint(engine.endpoint)} cannot reach a server in this process: ${reason}.\n` +
        'Use --runtime binary, or run the server as a component.',
    );
  if (routeToHost === 'none') throw createError("a rootless engine keeps them from this machine's loopback");
  const gateway = (await inspect(engine, getNetworkName(context))).IPAM?.Config?.find(({ Gateway }) =>
    Gateway?.includes('.'),
  )?.Gateway;
  if (!gateway) throw createError('their network has no gateway');
  return startRelay(gateway, port).catch((error) => {
    throw createError(`their gateway is not on this machine (${getErrorMessage(error)})`);
  });
}

async function startRelay(host: string, target: number): ReturnType<Runtime['exposePort']> {
  const sockets = new Set<Socket>();
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (incoming) => {
    const outgoing = connect({ ...options, host: LOOPBACK, port: target });
    for (const [from, to] of [
      [incoming, outgoing],
      [outgoing, incoming],
    ] as const) {
      sockets.add(from);
      from
        .unref()
        .on('error', () => to.destroy())
        .on('close', () => sockets.delete(from))
        .pipe(to);
    }
  });
  await once(server.listen(0, host).unref(), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { host, port: (server.address() as AddressInfo).port, close };
}
