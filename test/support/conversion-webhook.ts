import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { issueCertificate } from './services.ts';

/** Serves on loopback a conversion that changes only `apiVersion`. Returns the `spec.conversion` of a CRD that uses it. */
export async function startConversionWebhook() {
  const { caBundle, ...keyPair } = issueCertificate('conversion', ['127.0.0.1']);
  const server = createServer(keyPair, async (incoming, reply) => {
    const { apiVersion, kind, request } = (await json(incoming)) as Record<string, never>;
    const { uid, objects, desiredAPIVersion } = request;
    const convertedObjects = objects.map((object) => ({ ...object, apiVersion: desiredAPIVersion }));
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ apiVersion, kind, response: { uid, result: { status: 'Success' }, convertedObjects } }));
  });
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clientConfig = { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle };
  return { stop, conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } } };
}
