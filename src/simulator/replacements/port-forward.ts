// A kubelet's port-forward: each connection is a data stream and an error stream with the same request ID.
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorMessage } from '../../support/errors.ts';
import { RefusalError } from '../gateway/route.ts';
import { acceptUpgrade, joinStreams } from '../gateway/sockets.ts';
import { createSimulatedPodError } from '../kubelet-api.ts';
import { getPodPath, type Pod } from '../objects.ts';
import { createStatusError } from '../request-context.ts';
import type { Simulator } from '../simulator.ts';
import { serveSpdy } from './spdy.ts';

export async function servePortForward(
  { client, replacements }: Simulator,
  podKey: string,
  request: IncomingMessage,
  socket: Duplex,
): Promise<void> {
  const pod = await client.get<Pod>(getPodPath(podKey));
  if (!replacements.find(pod)) throw createSimulatedPodError(podKey, 'port-forward');
  if (!request.headers.upgrade?.toUpperCase().startsWith('SPDY/')) {
    const message = `port-forward to ${podKey} needs SPDY, as kubectl and client-go use. Its local process listens on 127.0.0.1`;
    throw createStatusError(400, 'BadRequest', message);
  }
  acceptUpgrade(socket, { upgrade: 'SPDY/3.1', 'x-stream-protocol-version': 'portforward.k8s.io' });

  const forwardStream = async (stream: Duplex, port: number) => {
    const replacement = replacements.findByPort(pod, port);
    if (!replacement) throw new RefusalError(`no local process replaces the container of port ${port}`);
    joinStreams(stream, await replacement.dial(pod, port));
  };
  const errorStreams = new Map<string | undefined, Duplex>();
  serveSpdy(socket, (stream, headers) => {
    const requestId = headers.get('requestid');
    if (headers.get('streamtype') === 'error') return void errorStreams.set(requestId, stream.resume());
    const errorStream = errorStreams.get(requestId);
    errorStreams.delete(requestId);
    // Without this, the client would wait for an error after the connection has ended.
    stream.on('finish', () => errorStream?.end()).on('close', () => errorStream?.end());
    forwardStream(stream, Number(headers.get('port'))).catch((error) => {
      errorStream?.write(getErrorMessage(error));
      stream.destroy();
    });
  }).catch(logIgnoredError('serving a port-forward'));
}
