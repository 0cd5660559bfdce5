import { createServer, type Server } from 'node:https';
import { buffer, json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { collectProcessMetrics, EXPOSITION_TYPE, renderMetrics } from '../kube/exposition.ts';
import { logIgnoredError } from '../support/debug.ts';
import type { NodesRequest } from '../support/simulation.ts';
import type { LocalServers } from './gateway/gateway.ts';
import { issueCertificate, type KeyPair } from './gateway/serving-certificate.ts';
import { findQueriedRelease } from './helm.ts';
import { isKubeletRoute, serveKubeletApi } from './kubelet-api.ts';
import { serveMetricsApi } from './metrics-api.ts';
import {
  createNotFoundError,
  createRequestListener,
  createStatusError,
  type RequestContext,
  sendJson,
} from './request-context.ts';
import type { Simulator } from './simulator.ts';
import { handleUpgrade, isUpgradeRoute } from './upgrades.ts';

/** An early probe is held for this long, so that it is answered as soon as the simulator is ready. */
const PROBE_WAIT_MS = 500;

/** Serves every route, and the gateway, on one port. The client certificate determines the allowed paths. */
export function createSimulatorServer(simulator: Simulator, started: Promise<void>): Server {
  const { authenticator } = simulator;
  /** The connection of the reset that has suspended the simulator's writes. */
  let holdingSocket: object | undefined;

  async function routeKubeletRequest(context: RequestContext, nodeName?: string): Promise<void> {
    authenticator.requireCaller(context.request, 'apiserver');
    return serveKubeletApi(simulator, context, nodeName);
  }

  async function routeRequest(context: RequestContext): Promise<void> {
    const { request, response, segments, query, signal } = context;
    const requireCaller = authenticator.requireCaller.bind(authenticator, request);
    if (segments[0] === 'apis') {
      requireCaller('aggregator');
      return serveMetricsApi(simulator, context);
    }
    if (isKubeletRoute(segments[0])) return routeKubeletRequest(context);
    switch (`${request.method} /${segments.join('/')}`) {
      case 'GET /readyz':
        // Unauthenticated, because a kubelet's probe has no certificate.
        if (!(await Promise.race([started.then(() => true), sleep(PROBE_WAIT_MS)]))) {
          throw createStatusError(503, 'ServiceUnavailable', 'the simulator is starting');
        }
        break;
      case 'GET /metrics':
        requireCaller('admin', 'prometheus');
        response.setHeader('content-type', EXPOSITION_TYPE);
        response.write(renderMetrics([...collectProcessMetrics(), ...simulator.collectMetrics()]));
        break;
      case 'POST /catch-up':
        requireCaller('admin');
        await started;
        holdingSocket = query.has('hold') ? request.socket : undefined;
        await handleCatchUp(simulator, query);
        break;
      case 'PUT /nodes':
        requireCaller('admin');
        await started;
        return sendJson(response, await simulator.reconcileNodeGroups((await json(request)) as NodesRequest, signal));
      case 'GET /rules':
        requireCaller('admin');
        return sendJson(response, simulator.rules.getUsage(query.get('id') ?? ''));
      case 'POST /audit': {
        requireCaller('apiserver');
        const release = findQueriedRelease(await buffer(request));
        if (release) await simulator.metricsRegistrar.offerToRelease(release);
        break;
      }
      default:
        throw createNotFoundError();
    }
    response.end();
  }

  const createApiServer = (handleRequest: typeof routeRequest, keyPair?: KeyPair) =>
    createServer(
      // Idle connections stay open: closing one can race with a caller's next request.
      { ...authenticator.tlsOptions, ...keyPair, keepAliveTimeout: 0, shouldUpgradeCallback: isUpgradeRoute },
      createRequestListener(handleRequest),
    ).on('upgrade', (request, socket) => handleUpgrade(simulator, request, socket));
  const server = createApiServer(routeRequest);
  const localServers: LocalServers = {
    metricsApi: (socket) => server.emit('connection', socket),
    createKubelet: (nodeName, address) => (socket) => {
      const keyPair = issueCertificate(simulator.gatewayCa, [address]);
      createApiServer((context) => routeKubeletRequest(context, nodeName), keyPair).emit('connection', socket);
    },
  };
  server.on('connect', (request, socket) => {
    socket.on('error', logIgnoredError('a tunnel'));
    if (authenticator.getCaller(request) !== 'apiserver') socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    else void simulator.gateway.openTunnel(request.url ?? '', socket, localServers);
  });
  return server.on('secureConnection', (socket) =>
    socket.on('close', () => {
      // A reset that is killed never sends its resync.
      if (socket === holdingSocket)
        handleCatchUp(simulator, new URLSearchParams()).catch(logIgnoredError('resuming after a killed reset'));
    }),
  );
}

/** `hold` precedes a restore, and `revision` follows one. */
function handleCatchUp(simulator: Simulator, query: URLSearchParams): Promise<unknown> {
  if (query.has('hold')) return simulator.pause();
  const wasRestored = query.has('revision');
  if (wasRestored) simulator.reset();
  return Promise.all([
    simulator.resync(query.get('resources')?.split(','), JSON.parse(query.get('lastWrites') ?? '{}')),
    wasRestored && simulator.metricsRegistrar.register(),
  ]);
}
