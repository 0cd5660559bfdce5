import { createServer, type Server } from 'node:http';
import { ApiClient } from '../kube/api.ts';
import type { ClientOptions, Connection } from '../kube/http.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorMessage, indentLines, KubelingError } from '../support/errors.ts';
import { createAbortController, runWithTimeout } from '../support/wait.ts';
import { closeServer, createRequestListener, createTlsServer, startListening } from '../webhook/http.ts';
import { readCredentials } from './credentials.ts';
import { createResponder, respondToHealthCheck } from './endpoints.ts';
import { resolveServeOptions, type ServeOptions } from './options.ts';
import { createRateLimiter } from './rate-limiter.ts';
import { WebhookRegistrar } from './registrar.ts';
import { createEnabledRoutes } from './routes.ts';
import { reconcileQueueStates } from './volcano/standalone.ts';

export interface AdmissionServer extends AsyncDisposable {
  /** The listen address. */
  url: string;
  /** Unregisters the webhooks, unless `keepWebhooks` is set, and stops the server. */
  close(): Promise<void>;
}

/** Resolves a kubeconfig to a connection. */
export type ConnectionResolver = (
  kubeconfig: string | undefined,
) => Promise<Connection & Pick<ClientOptions, 'credentials'>>;

const START_TIMEOUT_MS = 60_000;
const UNREGISTER_TIMEOUT_MS = 5000;

/** Stops waiting for work that accepts no signal. Closing the API client then cancels it. */
const raceTimeout = <T>(ms: number, work: () => Promise<T>, parent?: AbortSignal) =>
  runWithTimeout(
    { timeoutMs: ms, createError: () => new Error(`It did not answer within ${ms / 1000} s.`), signal: parent },
    (signal) => Promise.race([work(), new Promise<never>((_, reject) => signal.addEventListener('abort', reject))]),
  );

/** Listens, registers the enabled routes, and returns once the apiserver calls them. */
export async function startServer(options: ServeOptions, connect: ConnectionResolver): Promise<AdmissionServer> {
  const settings = resolveServeOptions(options);
  const { admissionConf, log } = settings;
  const { cert, key, ca, clientCa } = await readCredentials(settings);
  const { credentials, ...connection } = await connect(settings.kubeconfig);
  const server = settings.master ?? connection.server;
  const acquireToken = createRateLimiter(settings.kubeApiQps, settings.kubeApiBurst);
  const api = new ApiClient(
    { ...connection, server },
    { userAgent: 'kubeling-admission', credentials: () => acquireToken().then(() => credentials?.() ?? {}) },
  );
  const conf = admissionConf ? await (await import('./conf.ts')).watchConf(admissionConf, log) : undefined;
  const routes = createEnabledRoutes(settings, api, async () => conf?.groups() ?? []);
  const registrar = new WebhookRegistrar(api, settings, routes, ca);

  // The apiserver presents no client certificate to webhooks, so one is requested but not required.
  const callers = clientCa && { ca: clientCa, requestCert: true, rejectUnauthorized: false };
  const main = createTlsServer({ cert, key, ...callers }, createResponder(routes, registrar, Boolean(clientCa)));
  const health = createServer(createRequestListener(respondToHealthCheck));
  const running = createAbortController();
  const stop = () => {
    running.abort();
    conf?.close();
    for (const each of [main, health] as Server[]) closeServer(each);
    api.close();
  };
  const unregister = async () => {
    if (!settings.keepWebhooks) await raceTimeout(UNREGISTER_TIMEOUT_MS, () => registrar.unregister());
  };

  try {
    await startListening(main, { host: settings.listenAddress, port: settings.port });
    if (settings.enableHealthz) await startListening(health, settings.healthz);
    const unreachable = await raceTimeout(START_TIMEOUT_MS, () => registrar.sync(), settings.signal).catch(
      async (cause) => {
        await unregister().catch(logIgnoredError('Unregistering the webhooks'));
        settings.signal?.throwIfAborted();
        const advice = 'Check the kubeconfig, and that its user has the rights in docs/admission.md.';
        throw new KubelingError(
          `Cannot register webhooks at ${server}.\n${indentLines(getErrorMessage(cause))}\n${advice}`,
          {
            cause,
          },
        );
      },
    );
    if (unreachable)
      log(`The webhooks are registered, but the apiserver cannot reach them yet.\n${indentLines(unreachable)}`);
  } catch (error) {
    stop();
    throw error;
  }
  if (settings.standalone) void reconcileQueueStates(api, running.signal, log);
  log(`Serving ${[...routes.keys()].join(', ') || 'no route'} at ${settings.url}.`);

  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= unregister()
      .catch((error) =>
        log(`Cannot withdraw the webhooks named ${settings.configurationName}: ${getErrorMessage(error)}`),
      )
      .finally(stop);
    return closing;
  };
  return { url: settings.url, close, [Symbol.asyncDispose]: close };
}
