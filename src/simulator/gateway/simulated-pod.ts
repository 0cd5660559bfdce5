// What answers for a pod in which no process runs.
import { json } from 'node:stream/consumers';
import type { KubeObject } from '../../kube/objects.ts';
import { isMetricsRequest, serveMetricsApi } from '../metrics-api.ts';
import { getDeploymentName, getObjectKey } from '../objects.ts';
import { createRequestListener, createStatusError, type RequestContext, sendJson } from '../request-context.ts';
import type { Simulator } from '../simulator.ts';
import { type PodTarget, RefusalError, type TunnelHandler } from './route.ts';
import { type Caller, findServingCertificate, listCallers } from './serving-certificate.ts';
import { serveHttps } from './sockets.ts';

function describeRefusal({ pod, services: [service] }: PodTarget): string {
  const { namespace } = pod.metadata;
  const deployment = getDeploymentName(pod) ?? 'NAME';
  const subject = service ? `the pods of the Service ${getObjectKey(service)} are` : `the pod ${getObjectKey(pod)} is`;
  return (
    `${subject} simulated, so no process answers. ` +
    `Run the program with \`kubeling spawn --replaces deployment/${deployment} -n ${namespace} -- COMMAND\`, or on real nodes. ` +
    `To admit without calling a webhook, add the pod rule { namespace: ${namespace}, webhooks: allow }`
  );
}

const allowsWebhooks = ({ pods }: Simulator, { pod }: PodTarget) => pods.getScript(pod).podScript.webhooks === 'allow';

const listApiVersions = (callers: Caller[]): string[] =>
  callers.flatMap(({ apiService }) => (apiService ? `${apiService.spec.group}/${apiService.spec.version}` : []));

/** Refuses, unless the pod backs an APIService or its script has `webhooks: allow`. */
export async function serveSimulatedPod(simulator: Simulator, target: PodTarget): Promise<TunnelHandler> {
  const callers = await listCallers(simulator.client, target);
  let apiVersions = listApiVersions(callers);
  if (apiVersions.length === 0 && !(callers.length && allowsWebhooks(simulator, target)))
    throw new RefusalError(describeRefusal(target));

  const handleRequest = async (context: RequestContext) => {
    const { request, response, segments } = context;
    const [root, group, version, ...rest] = segments;
    const groupVersion = `${group}/${version}`;
    // The apiserver reuses this tunnel for an APIService that was created after it.
    if (root === 'apis' && version && !apiVersions.includes(groupVersion))
      apiVersions = listApiVersions(await listCallers(simulator.client, target));
    if (root === 'apis' && apiVersions.includes(groupVersion)) {
      if (isMetricsRequest(context)) {
        simulator.authenticator.requireCaller(request, 'aggregator');
        return serveMetricsApi(simulator, context);
      }
      // With no resources in discovery, the garbage collector and the namespace controller never call it.
      if (rest.length === 0)
        return sendJson(response, { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources: [] });
    } else if (apiVersions.length && request.method === 'GET' && (root === 'apis' || root === 'openapi')) {
      // The aggregator takes this status to mean that the server lacks aggregated discovery or OpenAPI.
      throw createStatusError(404, 'NotFound', describeRefusal(target));
    }
    if (request.method === 'POST' && allowsWebhooks(simulator, target)) {
      const review = (await json(request)) as KubeObject;
      if (review.kind === 'AdmissionReview') return sendJson(response, admitWithWarning(review, target));
    }
    throw createStatusError(503, 'ServiceUnavailable', `kubeling: ${describeRefusal(target)}`);
  };
  const keyPair = await findServingCertificate(simulator, target, callers);
  return serveHttps({ ...simulator.authenticator.tlsOptions, ...keyPair }, createRequestListener(handleRequest));
}

function admitWithWarning({ apiVersion, kind, request }: KubeObject, { pod, services }: PodTarget): object {
  const warning = `kubeling did not run the webhook of ${getObjectKey(services[0] ?? pod)}: its pods are simulated (webhooks: allow)`;
  return { apiVersion, kind, response: { uid: request.uid, allowed: true, warnings: [warning] } };
}
