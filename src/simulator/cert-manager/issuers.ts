import type { KubeObject } from '../../kube/objects.ts';
import { type ReconcileContext, updateStatus } from './context.ts';
import type { Problem } from './objects.ts';
import { type KeyPair, parseKeyPair } from './secret.ts';
import { validateIssuer } from './validation.ts';

/** Returns the key pair of a CA issuer, neither field for a self-signed one, or why it cannot issue. */
export async function loadIssuer(
  context: ReconcileContext,
  { metadata, spec }: KubeObject,
): Promise<{ keyPair?: KeyPair; problem?: Problem }> {
  const violations = validateIssuer(spec);
  if (violations.length) return { problem: { reason: 'InvalidConfig', message: violations.join('; ') } };
  if (spec.selfSigned) return {};
  if (!spec.ca) {
    const message = "kubeling's stand-in for cert-manager has only selfSigned and ca issuers. Use one of them in tests";
    return { problem: { reason: 'Unsupported', message } };
  }
  const namespace = metadata.namespace ?? context.clusterResourceNamespace;
  const secret = await context.readSecret(namespace, spec.ca.secretName);
  const title = `The Secret ${namespace}/${spec.ca.secretName}`;
  if (!secret) return { problem: { reason: 'ErrGetKeyPair', message: `${title} does not exist` } };
  const keyPair = parseKeyPair(secret);
  if (keyPair?.certificate.ca) return { keyPair };
  return {
    problem: {
      reason: 'ErrInvalidKeyPair',
      message: `${title} has no CA certificate in tls.crt with its key in tls.key`,
    },
  };
}

export async function reconcileIssuer(context: ReconcileContext, issuer: KubeObject): Promise<void> {
  const { keyPair, problem } = await loadIssuer(context, issuer);
  const success = keyPair
    ? { reason: 'KeyPairVerified', message: 'Signing CA verified' }
    : { reason: 'IsReady', message: '' };
  await updateStatus(context, issuer, { status: problem ? 'False' : 'True', ...(problem ?? success) });
}
