import type { TLSSocket } from 'node:tls';
import { EXPOSITION_TYPE } from '../kube/exposition.ts';
import { denyCanary } from '../webhook/canary.ts';
import { createNotFoundResult, type HttpResult, handleReviewRequest, type Responder } from '../webhook/http.ts';
import { runReview } from '../webhook/review.ts';
import { ReviewMetrics } from './metrics.ts';
import { CANARY_PATH, type WebhookRegistrar } from './registrar.ts';
import type { Route } from './routes.ts';

const OK: HttpResult = { status: 200, body: 'ok' };
const CANARY = { mutates: false, handle: denyCanary };

export const respondToHealthCheck: Responder = (path) => (path === '/healthz' ? OK : createNotFoundResult(path));

/** The server's TLS endpoints. `isGuarded` restricts metrics and catch-up to callers with a client certificate. */
export function createResponder(
  routes: Map<string, Route>,
  registrar: WebhookRegistrar,
  isGuarded: boolean,
): Responder {
  const metrics = new ReviewMetrics(routes.keys());
  const sync = async () => {
    const unreachable = await registrar.sync();
    return unreachable ? { status: 503, body: unreachable } : OK;
  };

  return (path, request) => {
    const route = routes.get(path);
    if (route) {
      return handleReviewRequest(request, async (admissionRequest) => {
        const started = performance.now();
        const response = await runReview(route, admissionRequest);
        metrics.record(path, response.allowed, (performance.now() - started) / 1000);
        return response;
      });
    }
    if (path === CANARY_PATH)
      return handleReviewRequest(request, (admissionRequest) => runReview(CANARY, admissionRequest));
    if (path === '/readyz') return registrar.isComplete ? OK : sync();
    if (path !== '/metrics' && path !== '/catch-up') return respondToHealthCheck(path, request);
    if (isGuarded && !(request.socket as TLSSocket).authorized) {
      return { status: 401, body: "Show a client certificate from the cluster's CA." };
    }
    // The server caches no objects, so it is current at every revision.
    return path === '/catch-up' ? sync() : { status: 200, type: EXPOSITION_TYPE, body: metrics.render() };
  };
}
