import { once } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { createServer, type ServerOptions } from 'node:https';
import { type Address, formatHostPort } from '../spec/placement.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { MIB } from '../support/units.ts';
import type { AdmissionRequest, AdmissionResponse } from './review.ts';

/** The apiserver accepts objects of up to 3 MiB, and the review of an update contains two. */
const MAX_REVIEW_BYTES = 8 * MIB;

export interface HttpResult {
  status: number;
  body: string;
  type?: string;
}

export type Responder = (path: string, request: IncomingMessage) => Promise<HttpResult> | HttpResult;

export const createNotFoundResult = (path: string): HttpResult => ({
  status: 404,
  body: `Nothing is served at ${path}.`,
});

export const createRequestListener =
  (respond: Responder) => async (request: IncomingMessage, response: ServerResponse) => {
    const getResult = async () => respond(request.url?.split('?')[0] ?? '', request);
    const { status, body, type }: HttpResult = await getResult().catch((error) => ({
      status: 500,
      body: getErrorMessage(error),
    }));
    response.writeHead(status, { 'content-type': type ?? 'text/plain', 'content-length': Buffer.byteLength(body) });
    response.end(body);
  };

export function createTlsServer(tls: ServerOptions, respond: Responder) {
  const server = createServer(tls, createRequestListener(respond));
  // Closing an idle connection can race with the apiserver's next call, which would then fail.
  server.keepAliveTimeout = 0;
  return server;
}

export async function startListening(server: Server, address: Address): Promise<void> {
  await once(server.listen(address), 'listening').catch((cause) => {
    const message = `Cannot listen on ${formatHostPort(address)}.\n  ${getErrorMessage(cause)}\nChoose another port or address.`;
    throw new KubelingError(message, { cause });
  });
}

export function closeServer(server: Server): void {
  server.close();
  server.closeAllConnections();
}

/** Reads an AdmissionReview from a request, and responds with the decision. */
export async function handleReviewRequest(
  request: IncomingMessage,
  decide: (request: AdmissionRequest) => Promise<AdmissionResponse>,
): Promise<HttpResult> {
  if (request.method !== 'POST') return { status: 405, body: 'Send an AdmissionReview with POST.' };
  const body = await readBody(request);
  if (!body) return { status: 413, body: `A review may have at most ${MAX_REVIEW_BYTES / MIB} MiB.` };
  const received = parseReview(body);
  if (!received) return { status: 400, body: 'The body must be an AdmissionReview with a request, as JSON.' };
  const { apiVersion } = received;
  const response = await decide(received.request);
  return {
    status: 200,
    type: 'application/json',
    body: JSON.stringify({ apiVersion, kind: 'AdmissionReview', response }),
  };
}

/** Returns undefined as soon as the limit is exceeded. The rest of the body is discarded. */
function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('error', reject).on('end', () => resolve(Buffer.concat(chunks)));
    request.on('data', (chunk) => {
      size += chunk.length;
      if (size > MAX_REVIEW_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
  });
}

function parseReview(body: Buffer): { apiVersion: string; request: AdmissionRequest } | undefined {
  try {
    const received = JSON.parse(body.toString());
    return typeof received.request.uid === 'string' ? received : undefined;
  } catch {
    return undefined;
  }
}
