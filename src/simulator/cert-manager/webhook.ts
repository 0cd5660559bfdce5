// A stand-in for cert-manager's webhook, whose pods are simulated.
import { json } from 'node:stream/consumers';
import type { KubeObject } from '../../kube/objects.ts';
import type { StandIn } from '../gateway/routes.ts';
import { createRequestListener, sendJson } from '../request-context.ts';
import { validateCertificate, validateIssuer } from './validation.ts';

function validateObject({ kind, spec }: KubeObject): string[] {
  if (kind === 'Certificate') return validateCertificate(spec ?? {});
  return kind === 'Issuer' || kind === 'ClusterIssuer' ? validateIssuer(spec) : [];
}

const handleRequest = createRequestListener(async ({ request, response }) => {
  const { apiVersion, kind, request: review } = (await json(request)) as KubeObject;
  const violations = review.subResource ? [] : validateObject(review.object);
  const status = violations.length ? { code: 406, message: violations.join('; ') } : undefined;
  sendJson(response, { apiVersion, kind, response: { uid: review.uid, allowed: !status, status } });
});

export const CERT_MANAGER_WEBHOOK: StandIn = {
  matches: ({ pod }) => pod.spec.containers.some(({ image }) => /(^|\/)cert-manager-webhook([:@]|$)/.test(image)),
  handleRequest,
};
