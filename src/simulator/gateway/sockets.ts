import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import { createServer, type ServerOptions } from 'node:https';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import type { Address } from '../../spec/placement.ts';
import { logIgnoredError } from '../../support/debug.ts';
import type { TunnelHandler } from './route.ts';

/** Copies in both directions, and destroys both streams when either fails. */
export function joinStreams(left: Duplex, right: Duplex): void {
  // As both source and destination, `left` gets more `close` listeners than the default limit of 10.
  left.setMaxListeners(0);
  pipeline(left, right, left, (error) => error && logIgnoredError('copying a tunnel')(error));
}

export async function dialAddress({ host, port }: Address): Promise<Duplex> {
  const socket = connect({ host, port, noDelay: true });
  await once(socket, 'connect');
  return socket;
}

export const forwardTunnel =
  (backend: Duplex): TunnelHandler =>
  (socket) =>
    joinStreams(socket, backend);

/** Terminates the tunnel's TLS in this process. Idle connections stay open, because the apiserver pools them. */
export const serveHttps =
  (options: ServerOptions, listener: RequestListener): TunnelHandler =>
  (socket) =>
    createServer({ ...options, keepAliveTimeout: 0 }, listener).emit('connection', socket);

export function acceptUpgrade(socket: Duplex, headers: Record<string, string>): void {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\n${lines.join('')}\r\n`);
}
