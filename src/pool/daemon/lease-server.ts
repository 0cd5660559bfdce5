import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { LOOPBACK } from '../../support/ports.ts';
import { JsonLinesChannel, type LeaseRequest } from './protocol.ts';

const MAX_BYTES = 4096;

/** Listens on a loopback port, and accepts clients that send `token`. Any other request closes the connection. */
export async function startLeaseServer(
  token: string,
  onAuthenticated: (channel: JsonLinesChannel, request: LeaseRequest) => void,
): Promise<number> {
  const server = createServer({ noDelay: true }, async (socket) => {
    const channel = new JsonLinesChannel(socket, socket);
    socket.on('data', () => socket.bytesRead > MAX_BYTES && channel.close());
    const request = await channel.receive<LeaseRequest | null>();
    if (request?.token === token) onAuthenticated(channel, request);
    else channel.close();
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}
