import type { KubeObject } from '../../kube/objects.ts';
import { formatTimestamp, type ReconcileContext, updateStatus } from './context.ts';
import { loadIssuer } from './issuers.ts';
import {
  CERTIFICATE_NAME_ANNOTATION,
  type CertificateSpec,
  type Condition,
  getIssuerPath,
  getObjectPath,
  getRenewBeforeMs,
  type Problem,
} from './objects.ts';
import { buildSecret, generateKey, isIssuedFromSpec, issueKeyPair, type KeyPair, parseKeyPair } from './secret.ts';
import { listUnsupportedFields, validateCertificate } from './validation.ts';

const getRenewalTime = ({ certificate }: KeyPair, spec: CertificateSpec): number =>
  certificate.validToDate.getTime() - getRenewBeforeMs(spec);

/** `cmctl renew` sets this condition. */
const isRenewalRequested = ({ status }: KubeObject): boolean =>
  !!status?.conditions?.some(({ type, status }: Condition) => type === 'Issuing' && status === 'True');

function findSpecProblem(spec: CertificateSpec): Problem | undefined {
  const violations = validateCertificate(spec);
  if (violations.length) return { reason: 'InvalidCertificate', message: violations.join('; ') };
  const unsupported = listUnsupportedFields(spec);
  if (unsupported.length === 0) return undefined;
  const message = `kubeling's stand-in for cert-manager does not support ${unsupported.join(' or ')}. Remove that in tests, or create the Secret yourself`;
  return { reason: 'Unsupported', message };
}

/** Two Certificates with one Secret would overwrite it in turns. */
async function findOwnerConflict(
  context: ReconcileContext,
  { metadata, spec }: KubeObject,
  secret: KubeObject | undefined,
): Promise<Problem | undefined> {
  const name = secret?.metadata.annotations?.[CERTIFICATE_NAME_ANNOTATION];
  if (!name || name === metadata.name) return undefined;
  const owner = await context.readDependency(getObjectPath('certificates', { namespace: metadata.namespace, name }));
  if (owner?.spec.secretName !== spec.secretName) return undefined;
  return {
    reason: 'IncorrectCertificate',
    message: `The Secret ${spec.secretName} belongs to the Certificate ${name}`,
  };
}

async function issueCertificate(
  context: ReconcileContext,
  certificate: KubeObject,
  stored: KeyPair | undefined,
): Promise<KeyPair | Problem> {
  const spec: CertificateSpec = certificate.spec;
  const title = `The ${spec.issuerRef.kind || 'Issuer'} ${spec.issuerRef.name}`;
  const reason = stored ? 'RequestChanged' : 'DoesNotExist';
  const issuer = await context.readDependency(getIssuerPath(certificate));
  if (!issuer) return { reason, message: `${title} does not exist` };
  const { keyPair, problem } = await loadIssuer(context, issuer);
  if (problem) return { reason, message: `${title} is not ready. ${problem.message}` };
  const key = stored && spec.privateKey?.rotationPolicy === 'Never' ? stored.key : await generateKey(spec);
  return issueKeyPair(spec, key, keyPair);
}

/** Issues a certificate if its Secret is missing, outdated or due for renewal. No CertificateRequest is created. */
export async function reconcileCertificate(context: ReconcileContext, certificate: KubeObject): Promise<void> {
  const { metadata, spec, status } = certificate;
  const reportProblem = (problem: Problem) =>
    updateStatus(context, certificate, { status: 'False', ...problem }, { revision: status?.revision });
  const specProblem = findSpecProblem(spec);
  if (specProblem) return reportProblem(specProblem);
  const secret = await context.readSecret(metadata.namespace, spec.secretName);
  const conflict = await findOwnerConflict(context, certificate, secret);
  if (conflict) return reportProblem(conflict);

  const stored = parseKeyPair(secret);
  const isCurrent =
    stored &&
    isIssuedFromSpec(secret, spec) &&
    getRenewalTime(stored, spec) > Date.now() &&
    !isRenewalRequested(certificate);
  const keyPair = isCurrent ? stored : await issueCertificate(context, certificate, stored);
  if ('reason' in keyPair) return reportProblem(keyPair);
  // An apply that changes nothing writes nothing.
  const secretPath = `/api/v1/namespaces/${metadata.namespace}/secrets/${spec.secretName}`;
  await context.client.apply('secrets', secretPath, buildSecret(certificate, keyPair, secret?.type));

  const renewalTime = getRenewalTime(keyPair, spec);
  context.requeueAt(renewalTime);
  await updateStatus(
    context,
    certificate,
    { status: 'True', reason: 'Ready', message: 'Certificate is up to date and has not expired' },
    {
      notBefore: formatTimestamp(keyPair.certificate.validFromDate),
      notAfter: formatTimestamp(keyPair.certificate.validToDate),
      renewalTime: formatTimestamp(renewalTime),
      revision: isCurrent ? (status?.revision ?? 1) : (status?.revision ?? 0) + 1,
    },
  );
}
