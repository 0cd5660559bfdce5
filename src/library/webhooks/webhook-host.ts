import type { AddressInfo, Socket } from 'node:net';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { Issuer } from '../../pki/issuer.ts';
import { formatHostPort } from '../../spec/placement.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import { Canary, denyCanary, getCanaryToken } from '../../webhook/canary.ts';
import { type ClientConfig, encodeCaBundle, type WebhookConfiguration } from '../../webhook/configuration.ts';
import {
  closeServer,
  createNotFoundResult,
  createTlsServer,
  handleReviewRequest,
  startListening,
} from '../../webhook/http.ts';
import { registerConfiguration } from '../../webhook/registration.ts';
import { type Reviewer, runReview } from '../../webhook/review.ts';
import type { Session } from '../session.ts';

/** Lets the apiserver reach a loopback port of this machine, with a certificate that it trusts there. */
export async function exposeWebhookPort(controlPlane: ControlPlane, port: number, moreHosts: string[] = []) {
  const exposed = await controlPlane.runtime.exposePort(port);
  const hosts = [...new Set([exposed.host, LOOPBACK, 'localhost', ...moreHosts])];
  const trusted = encodeCaBundle(controlPlane.pki.read('ca.crt'));
  return {
    ...new Issuer(controlPlane.pki).issue({ caName: 'ca', commonName: 'kubeling:webhook', hosts }),
    getClientConfig: (path = ''): ClientConfig => ({
      url: `https://${formatHostPort(exposed)}${path}`,
      caBundle: trusted,
    }),
    close: () => exposed.close(),
  };
}

export interface WebhookHost {
  /** Registers a configuration whose webhooks may call `reviewer`. Returns the function that unregisters it. */
  register(build: (address: ClientConfig) => WebhookConfiguration, reviewer?: Reviewer): Promise<() => Promise<void>>;
}

/** Returns this process's webhook server for the cluster. It is unreferenced, and closes at the next reset. */
export function getWebhookHost(session: Session): Promise<WebhookHost> {
  session.webhookHost ??= startWebhookHost(session).catch((error) => {
    session.webhookHost = undefined;
    throw error;
  });
  return session.webhookHost;
}

async function startWebhookHost(session: Session): Promise<WebhookHost> {
  const { controlPlane } = session;
  const reviewers = new Map<string, Reviewer>();
  const server = createTlsServer({}, (path, request) => {
    const reviewer = reviewers.get(path);
    return reviewer
      ? handleReviewRequest(request, (admissionRequest) => runReview(reviewer, admissionRequest))
      : createNotFoundResult(path);
  });
  server.unref().on('connection', (socket) => (socket as Socket).unref());
  await startListening(server, { host: LOOPBACK, port: 0 });
  const exposed = await exposeWebhookPort(controlPlane, (server.address() as AddressInfo).port).catch((error) => {
    closeServer(server);
    throw error;
  });
  server.setSecureContext({ cert: exposed.cert, key: exposed.key });
  controlPlane.onReset(() => {
    session.webhookHost = undefined;
    exposed.close();
    closeServer(server);
  });

  return {
    async register(build, reviewer) {
      const api = await controlPlane.getApiClient();
      const canary = new Canary(api);
      // The apiserver keeps a connection for each URL, so a path that was used before saves a handshake.
      let slot = 0;
      while (reviewers.has(`/${slot}`)) slot++;
      const path = `/${slot}`;
      reviewers.set(path, {
        mutates: reviewer?.mutates ?? false,
        handle(object, request) {
          const token = getCanaryToken(request);
          if (token === canary.token) denyCanary(object, request);
          return token ? undefined : reviewer?.handle(object, request);
        },
      });
      const address = exposed.getClientConfig(path);
      const { unreachable, unregister } = await registerConfiguration(api, build(address), canary, address);
      const unregisterWebhooks = async () => {
        await unregister();
        reviewers.delete(path);
      };
      if (!unreachable) return unregisterWebhooks;
      await unregisterWebhooks();
      throw new KubelingError(
        `The apiserver cannot reach this process at ${address.url}.\n${indentLines(unreachable)}\n` +
          'Check that no firewall is in the way, and that nothing blocks the event loop meanwhile.',
      );
    },
  };
}
