// Does the work of cert-manager's cainjector (pkg/controller/cainjector).
import type { KubeObject } from '../../kube/objects.ts';
import type { ReconcileContext } from './context.ts';
import { API_GROUP, CERTIFICATE_NAME_ANNOTATION, getObjectPath } from './objects.ts';

const FROM_CERTIFICATE = `${API_GROUP}/inject-ca-from`;
const FROM_SECRET = `${API_GROUP}/inject-ca-from-secret`;
const FROM_APISERVER = `${API_GROUP}/inject-apiserver-ca`;

export const CRDS_PATH = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export const INJECTABLE_COLLECTIONS = [
  '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations',
  '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations',
  '/apis/apiregistration.k8s.io/v1/apiservices',
  CRDS_PATH,
];

export const requestsInjection = ({ metadata }: KubeObject): boolean =>
  [FROM_CERTIFICATE, FROM_SECRET, FROM_APISERVER].some((annotation) => metadata.annotations?.[annotation]);

/** Returns the base64 bundle that the annotations ask for, if its source exists. */
async function readCaBundle(
  context: ReconcileContext,
  annotations: Record<string, string> = {},
): Promise<string | undefined> {
  const reference = annotations[FROM_CERTIFICATE] ?? annotations[FROM_SECRET];
  if (!reference) return annotations[FROM_APISERVER] === 'true' ? btoa(context.clusterCa) : undefined;
  const [namespace, name] = reference.split('/');
  if (!namespace || !name) return undefined;
  if (!annotations[FROM_CERTIFICATE]) {
    const secret = await context.readSecret(namespace, name);
    return secret?.metadata.annotations?.[`${API_GROUP}/allow-direct-injection`] === 'true'
      ? secret.data?.['ca.crt']
      : undefined;
  }
  const certificate = await context.readDependency(getObjectPath('certificates', { namespace, name }));
  const secret = certificate && (await context.readSecret(namespace, certificate.spec.secretName));
  return secret?.metadata.annotations?.[CERTIFICATE_NAME_ANNOTATION] === name ? secret.data?.['ca.crt'] : undefined;
}

/** Returns the parts of an object that have a `caBundle` field. */
function listBundleHolders({ kind, spec, webhooks = [] }: KubeObject): { caBundle?: string }[] {
  if (kind === 'APIService') return [spec];
  if (kind === 'CustomResourceDefinition') return [spec.conversion?.webhook?.clientConfig ?? []].flat();
  return webhooks.map(({ clientConfig }: KubeObject) => clientConfig);
}

export async function injectCaBundle(context: ReconcileContext, object: KubeObject): Promise<void> {
  const caBundle = await readCaBundle(context, object.metadata.annotations);
  const outdated = listBundleHolders(object).filter((holder) => caBundle && holder.caBundle !== caBundle);
  if (outdated.length === 0) return;
  for (const holder of outdated) holder.caBundle = caBundle;
  await context.client.save(`${object.kind.toLowerCase()}s`, 'PUT', context.path, object);
}
