import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import type { ContainerInspectInfo } from 'dockerode';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';

export const NODE_IMAGE = 'docker.io/library/node:26-slim';

export const docker = async (...args: string[]) => (await execa('docker', args)).stdout;

const list = async (cluster: string, ...command: string[]) =>
  (await docker(...command, '--quiet', '--filter', `label=kubeling.cluster=${cluster}`)).split('\n').filter(Boolean);

/** The ids of what the engine holds for a cluster. */
export async function listOwnedResources(cluster: string) {
  const [containers, networks, volumes] = await Promise.all([
    list(cluster, 'ps', '--all'),
    list(cluster, 'network', 'ls'),
    list(cluster, 'volume', 'ls'),
  ]);
  return { containers, networks, volumes };
}

export const NOTHING = { containers: [], networks: [], volumes: [] };

/** Returns the `docker inspect` output of a cluster's containers, by component. */
export async function inspectContainers(cluster: string) {
  const all: ContainerInspectInfo[] = JSON.parse(await docker('inspect', ...(await list(cluster, 'ps', '--all'))));
  return Object.fromEntries(all.map((each) => [each.Config.Labels['kubeling.component'], each]));
}

/** A second socket to the real engine, which a test can observe and close. It lasts until the test ends. */
export async function startEngineProxy(path: string) {
  const engine = (await docker('context', 'inspect', '--format', '{{.Endpoints.docker.Host}}')).replace('unix://', '');
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const upstream = connect(engine);
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).pipe(to);
    }
    const respondEarly = () => {
      client.unpipe(upstream).resume();
      upstream.unpipe(client).resume();
      client.end('HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n');
    };
    client.once('data', (head) => engineProxy.onRequest(head.toString().split(' HTTP/')[0], respondEarly));
  });
  const engineProxy = {
    url: `unix://${path}`,
    /** Hears each request as it is passed on, such as `GET /info`. `respondEarly` answers it before the engine does. */
    onRequest: (_request: string, _respondEarly: () => void) => {},
    open: () => once(server.listen(path), 'listening'),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  onTestFinished(engineProxy.close);
  await engineProxy.open();
  return engineProxy;
}
