// Finds a certificate with which the simulator can answer for a Service, such that the apiserver trusts it.
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { signCertificate } from '../../pki/x509.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { API_SERVICES_PATH } from '../../support/simulation.ts';
import { getObjectKey } from '../objects.ts';
import type { Simulator } from '../simulator.ts';
import { type PodTarget, RefusalError } from './route.ts';

const DAY_MS = 86_400_000;

export interface KeyPair {
  cert: string;
  key: string;
}

/** A webhook or an APIService that refers to one of the target's Services. */
export interface Caller {
  /** Base64. Without one, the apiserver uses its system roots, which include the gateway's CA. */
  caBundle?: string;
  service: { namespace: string; name: string };
  apiService?: KubeObject;
}

const decodeBase64 = (text: string) => Buffer.from(text, 'base64').toString();

const parseCertificates = (pem: string): X509Certificate[] =>
  (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map(
    (each) => new X509Certificate(each),
  );

/** Issues a certificate from the gateway's CA. */
export function issueCertificate(ca: KeyPair, hosts: string[]): KeyPair {
  const { privateKey: key } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const cert = signCertificate({
    subject: { commonName: 'kubeling-gateway', key },
    issuer: { commonName: 'kubeling-gateway-ca', key: createPrivateKey(ca.key) },
    hosts,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + DAY_MS),
  });
  return { cert, key: key.export({ type: 'sec1', format: 'pem' }).toString() };
}

export async function listCallers(api: ApiClient, { services }: PodTarget): Promise<Caller[]> {
  const listObjects = async (path: string, labelSelector?: string) =>
    (await api.get<KubeList>(path, { query: { labelSelector } }).catch(ignoreStatus(404)))?.items ?? [];
  const [apiServices = [], ...configurations] = await Promise.all([
    listObjects(API_SERVICES_PATH, '!kube-aggregator.kubernetes.io/automanaged'),
    listObjects('/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations'),
    listObjects('/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations'),
  ]);
  const callers: Partial<Caller>[] = [
    ...apiServices.map((apiService) => ({ ...apiService.spec, apiService })),
    ...configurations.flat().flatMap(({ webhooks = [] }) => webhooks.map((each: KubeObject) => each.clientConfig)),
  ];
  const keys = new Set(services.map(getObjectKey));
  return callers.filter((caller): caller is Caller => keys.has(`${caller.service?.namespace}/${caller.service?.name}`));
}

/** Uses the certificate that the pod's own program would serve, where a caller has a CA bundle. */
export async function findServingCertificate(
  { client, gatewayCa }: Simulator,
  { services }: PodTarget,
  callers: Caller[],
): Promise<KeyPair> {
  const pinned = callers.filter(({ caBundle }) => caBundle && !decodeBase64(caBundle).includes(gatewayCa.cert));
  if (pinned[0]) {
    const { service, caBundle = '' } = pinned[0];
    const secrets = await client.get<KubeList>(`/api/v1/namespaces/${service.namespace}/secrets`, {
      query: { fieldSelector: 'type!=helm.sh/release.v1' },
    });
    const found = secrets.items
      .values()
      .map((secret) => findKeyPair(secret, `${service.name}.${service.namespace}.svc`, decodeBase64(caBundle)))
      .find(Boolean);
    if (found) return found;
    const apiServices = pinned.flatMap(({ apiService }) => apiService ?? []);
    if (apiServices.length === 0) {
      throw new RefusalError(
        `no Secret in the namespace ${service.namespace} has a key and a certificate for the Service ${service.name} ` +
          "that the webhook's caBundle trusts. Add that Secret, for instance with `creates` in a pod rule, or remove the caBundle",
      );
    }
    // An unavailable APIService would block discovery. The apiserver checks it again after this write.
    for (const { metadata, spec } of apiServices) {
      const caBundle = Buffer.from(`${decodeBase64(spec.caBundle)}\n${gatewayCa.cert}`).toString('base64');
      await client.merge('apiservices', `${API_SERVICES_PATH}/${metadata.name}`, { spec: { caBundle } });
    }
  }
  return issueCertificate(
    gatewayCa,
    services.map(({ metadata }) => `${metadata.name}.${metadata.namespace}.svc`),
  );
}

/** Charts name the keys of such a Secret in many ways, so they are recognized by content. */
function findKeyPair({ data = {} }: KubeObject, hostname: string, caBundle: string): KeyPair | undefined {
  const values = Object.values<string>(data).map(decodeBase64);
  try {
    const roots = parseCertificates(caBundle);
    for (const cert of values) {
      const chain = parseCertificates(cert);
      const isTrusted = chain.some((each) =>
        roots.some((root) => each.raw.equals(root.raw) || each.verify(root.publicKey)),
      );
      if (!isTrusted || !chain[0]?.checkHost(hostname)) continue;
      const key = values.find(
        (each) => each.includes('PRIVATE KEY') && chain[0]?.checkPrivateKey(createPrivateKey(each)),
      );
      if (key) return { cert, key };
    }
  } catch (error) {
    logIgnoredError('parsing the PEM blocks of a Secret')(error);
  }
  return undefined;
}
