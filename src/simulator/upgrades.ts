// The requests that take over their connection: port-forward, and those of a process that replaces a container.
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { logIgnoredError } from '../support/debug.ts';
import { REPLACEMENT_PATH, type ReplacementTarget, TUNNEL_PATH } from '../support/replacement.ts';
import { servePortForward } from './replacements/port-forward.ts';
import { convertToStatus } from './request-context.ts';
import type { Simulator } from './simulator.ts';

const PORT_FORWARD_PATTERN = /^\/portForward\/([^/]+\/[^/]+)/;

export const isUpgradeRoute = ({ url = '' }: IncomingMessage): boolean =>
  PORT_FORWARD_PATTERN.test(url) || [REPLACEMENT_PATH, TUNNEL_PATH].includes(url.split('?')[0] as string);

async function routeUpgrade(simulator: Simulator, request: IncomingMessage, socket: Duplex): Promise<void> {
  const { authenticator, replacements } = simulator;
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://simulator');
  const [, podKey] = PORT_FORWARD_PATTERN.exec(pathname) ?? [];
  authenticator.requireCaller(request, podKey ? 'apiserver' : 'admin');
  if (podKey) await servePortForward(simulator, podKey, request, socket);
  else if (pathname === TUNNEL_PATH) replacements.acceptTunnel(searchParams.get('id') ?? '', socket);
  else replacements.acceptRunner(Object.fromEntries(searchParams) as ReplacementTarget, socket);
}

export function handleUpgrade(simulator: Simulator, request: IncomingMessage, socket: Duplex): void {
  socket.on('error', logIgnoredError('an upgraded connection'));
  routeUpgrade(simulator, request, socket).catch((error) => {
    const status = convertToStatus(error);
    const body = JSON.stringify(status);
    const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
    socket.end(`HTTP/1.1 ${status.code} Error\r\n${headers}\r\n\r\n${body}`);
  });
}
