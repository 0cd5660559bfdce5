import type { Cluster } from 'kubeling';
import type { ApiClient } from '../../src/kube/api.ts';
import { Issuer } from '../../src/pki/issuer.ts';
import { Pki } from '../../src/pki/store.ts';
import { createScratchDirectory } from './kubeling.ts';
import { deployment } from './objects.ts';

export const service = (name: string, targetPort: number | string = 9443, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ port: 443, targetPort }], ...spec },
});

/** Validates the ConfigMaps that have the label `webhook: NAME`, through the Service of that name. */
export const serviceWebhook = (
  name: string,
  { failurePolicy = 'Fail', caBundle = undefined as string | undefined, port = 443 } = {},
) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name },
  webhooks: [
    {
      name: `${name}.example.com`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      failurePolicy,
      clientConfig: { service: { namespace: 'default', name, port }, caBundle },
      objectSelector: { matchLabels: { webhook: name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    },
  ],
});

export async function applySimulatedService(cluster: Cluster, name: string): Promise<void> {
  await cluster.apply([deployment(name), service(name)]);
  await cluster.waitForRollout(`deployment/${name}`);
}

const toBase64 = (text: string) => Buffer.from(text).toString('base64');

export function issueCertificate(serviceName: string, hosts = [`${serviceName}.default.svc`]) {
  const pki = new Pki(createScratchDirectory(), { durable: false });
  const issuer = new Issuer(pki);
  issuer.ensure({});
  const keyPair = issuer.issue({ caName: 'ca', commonName: serviceName, hosts });
  return { ...keyPair, caBundle: toBase64(pki.read('ca.crt')) };
}

/** Returns the status, the warning and the error message of a create that the webhook `name` matches. */
export async function createWebhookProbe(api: ApiClient, name: string): Promise<string> {
  const { status, headers, body } = await api.send('POST', '/api/v1/namespaces/default/configmaps?dryRun=All', {
    body: JSON.stringify({ metadata: { name: 'probe', labels: { webhook: name } } }),
    headers: { 'content-type': 'application/json' },
  });
  return [status, headers.warning, JSON.parse(body.toString()).message].filter(Boolean).join(' ');
}
