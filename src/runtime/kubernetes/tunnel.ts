import type { Socket } from 'node:net';
import { Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWebSocketStream, WebSocket } from 'ws';
import { logIgnoredError } from '../../support/debug.ts';
import type { HostConnection } from './connection.ts';
import { getContainerStatus, isRunning, POLL_INTERVAL_MS } from './pods.ts';

/** Each message begins with its channel number. The other channel carries errors, after which the host disconnects. */
const DATA_CHANNEL = 0;

/** Tunnels one TCP connection to a port of the component's current pod. Its sockets are unreferenced. */
export async function tunnelConnection(
  client: Socket,
  { host, pods }: HostConnection,
  component: string,
  port: number,
): Promise<void> {
  let hasResponse = false;
  client.on('error', logIgnoredError('The client of a tunnel'));
  try {
    const running = (await pods.list(component)).filter(isRunning);
    const pod = running.find((candidate) => getContainerStatus(candidate)?.ready) ?? running[0];
    const credentials = await host.login.credentials();
    if (!pod || client.destroyed) return;
    const url = `${host.login.choice.server.replace(/\/$/, '')}${host.getPath('Pod', pod.metadata.name)}/portforward`;
    const socket = new WebSocket(`${url}?ports=${port}`, 'v4.channel.k8s.io', {
      ...credentials,
      perMessageDeflate: false,
      handshakeTimeout: 15_000,
    });
    socket.once('upgrade', (response) => response.socket.unref().setKeepAlive(true, 30_000));
    const remote = createWebSocketStream(socket, { readableObjectMode: true });
    client.once('close', () => remote.destroy());
    client.pipe(createFramer()).pipe(remote.on('error', logIgnoredError('The host side of a tunnel')));

    let hasPortHeader = false;
    for await (const message of remote as AsyncIterable<Buffer>) {
      if (message[0] !== DATA_CHANNEL) {
        // After the port's number, which each channel sends first.
        if (message.length > 3) break;
      } else if (!hasPortHeader) {
        hasPortHeader = true;
      } else {
        hasResponse = true;
        if (!client.write(message.subarray(1))) await new Promise((resolve) => client.write('', resolve));
      }
    }
  } catch (error) {
    // The caller sees its connection close, as it would if the component were down.
    logIgnoredError(`Tunnelling to ${component}`)(error);
  } finally {
    // Callers retry immediately, and each attempt costs the host two TLS handshakes.
    if (!hasResponse) await sleep(POLL_INTERVAL_MS / 2, undefined, { ref: false });
    client.destroySoon();
  }
}

const createFramer = () =>
  new Transform({ transform: (chunk, _, done) => done(null, Buffer.concat([Buffer.of(DATA_CHANNEL), chunk])) });
