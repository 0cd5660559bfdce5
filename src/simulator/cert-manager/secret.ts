// Builds the Secret of a Certificate.
import { createPrivateKey, generateKeyPair, hash, type KeyObject, X509Certificate } from 'node:crypto';
import { promisify } from 'node:util';
import type { KubeObject } from '../../kube/objects.ts';
import type { CertificateUsage, DigestBits, NameAttribute } from '../../pki/oids.ts';
import { type CertificateSubject, signCertificate } from '../../pki/x509.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { mapValues } from '../../support/records.ts';
import {
  API_GROUP,
  CERTIFICATE_NAME_ANNOTATION,
  type CertificateSpec,
  getDurationMs,
  readSecretValue,
} from './objects.ts';

/** The digest of the fields that the stored certificate was issued from. */
const REQUEST_ANNOTATION = 'kubeling/certificate-request';

const SUBJECT_FIELDS: Record<string, NameAttribute> = {
  countries: 'country',
  provinces: 'province',
  localities: 'locality',
  streetAddresses: 'streetAddress',
  postalCodes: 'postalCode',
  organizations: 'organization',
  organizationalUnits: 'organizationalUnit',
  serialNumber: 'serialNumber',
};

/** The content of a TLS Secret. `chain` and `ca` are PEM text. */
export interface KeyPair {
  key: KeyObject;
  certificate: X509Certificate;
  chain: string;
  ca: string;
}

/** Returns undefined unless the Secret has a certificate and its key. */
export function parseKeyPair(secret: KubeObject | undefined): KeyPair | undefined {
  const [chain, keyText, ca] = ['tls.crt', 'tls.key', 'ca.crt'].map((key) => readSecretValue(secret, key)) as [
    string,
    string,
    string,
  ];
  if (!chain || !keyText) return undefined;
  try {
    const [certificate, key] = [new X509Certificate(chain), createPrivateKey(keyText)];
    return certificate.checkPrivateKey(key) ? { key, certificate, chain, ca } : undefined;
  } catch (error) {
    return logIgnoredError('parsing a TLS Secret')(error);
  }
}

function computeRequestDigest(spec: CertificateSpec): string {
  const { secretTemplate, additionalOutputFormats, renewBefore, renewBeforePercentage, ...request } = spec;
  const { algorithm, size } = spec.privateKey ?? {};
  return hash('sha256', JSON.stringify({ ...request, privateKey: [algorithm, size], revisionHistoryLimit: undefined }));
}

export const isIssuedFromSpec = (secret: KubeObject | undefined, spec: CertificateSpec): boolean =>
  secret?.metadata.annotations?.[REQUEST_ANNOTATION] === computeRequestDigest(spec);

export async function generateKey({ privateKey: { algorithm, size } = {} }: CertificateSpec): Promise<KeyObject> {
  const generate = promisify(generateKeyPair);
  if (algorithm === 'Ed25519') return (await generate('ed25519')).privateKey;
  if (algorithm === 'ECDSA') return (await generate('ec', { namedCurve: `P-${size || 256}` })).privateKey;
  return (await generate('rsa', { modulusLength: size || 2048 })).privateKey;
}

const isSelfSigned = (certificate: X509Certificate): boolean => certificate.verify(certificate.publicKey);

/** Without `issuer`, the certificate is self-signed. As in cert-manager, the chain omits the root, which is in `ca`. */
export function issueKeyPair(spec: CertificateSpec, key: KeyObject, issuer?: KeyPair): KeyPair {
  const attributes = Object.entries(SUBJECT_FIELDS).flatMap(([field, type]) =>
    [spec.subject?.[field] ?? []].flat().map((value): [NameAttribute, string] => [type, value]),
  );
  const subject: CertificateSubject = { commonName: spec.commonName, attributes, key };
  const usages: CertificateUsage[] = spec.usages?.length ? spec.usages : ['digital signature', 'key encipherment'];
  const notBefore = new Date(Math.floor(Date.now() / 1000) * 1000);
  const leaf = signCertificate({
    subject,
    issuer,
    isCa: spec.isCA ?? false,
    hosts: [...(spec.dnsNames ?? []), ...(spec.ipAddresses ?? [])],
    emailAddresses: spec.emailAddresses,
    uris: spec.uris,
    usages: spec.isCA ? [...usages, 'cert sign'] : usages,
    digestBits: Number(spec.signatureAlgorithm?.match(/SHA(\d+)/)?.[1] ?? 256) as DigestBits,
    notBefore,
    notAfter: new Date(notBefore.getTime() + getDurationMs(spec)),
  });
  const pemBlocks =
    `${issuer?.chain}${issuer?.ca}`.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  const ancestors = pemBlocks.map((block) => new X509Certificate(block));
  const intermediates = new Set(ancestors.filter((each) => !isSelfSigned(each)).map(String));
  const ca = String(ancestors.find(isSelfSigned) ?? ancestors.at(-1) ?? leaf);
  return { key, certificate: new X509Certificate(leaf), chain: [leaf, ...intermediates].join(''), ca };
}

/** Returns the Secret's fields that the stand-in owns. An existing Secret keeps its type, which is immutable. */
export function buildSecret(
  { metadata, spec }: KubeObject,
  { key, chain, ca }: KeyPair,
  type = 'kubernetes.io/tls',
): KubeObject {
  const { secretName, secretTemplate, issuerRef, privateKey, additionalOutputFormats = [] } = spec as CertificateSpec;
  const traditionalType = ({ rsa: 'pkcs1', ec: 'sec1' } as const)[key.asymmetricKeyType as string];
  const encoding = (privateKey?.encoding !== 'PKCS8' && traditionalType) || 'pkcs8';
  const keyText = key.export({ type: encoding, format: 'pem' });
  const hasFormat = (format: string) => additionalOutputFormats.some((each) => each.type === format);
  const annotations = {
    ...secretTemplate?.annotations,
    [CERTIFICATE_NAME_ANNOTATION]: metadata.name,
    [REQUEST_ANNOTATION]: computeRequestDigest(spec),
    [`${API_GROUP}/issuer-name`]: issuerRef.name,
    [`${API_GROUP}/issuer-kind`]: issuerRef.kind ?? '',
    [`${API_GROUP}/issuer-group`]: issuerRef.group ?? '',
    [`${API_GROUP}/common-name`]: spec.commonName ?? '',
    [`${API_GROUP}/alt-names`]: String(spec.dnsNames ?? ''),
    [`${API_GROUP}/ip-sans`]: String(spec.ipAddresses ?? ''),
    [`${API_GROUP}/uri-sans`]: String(spec.uris ?? ''),
  };
  const data = {
    'tls.crt': chain,
    'tls.key': keyText,
    'ca.crt': ca,
    ...(hasFormat('DER') && { 'key.der': key.export({ type: encoding, format: 'der' }) }),
    ...(hasFormat('CombinedPEM') && { 'tls-combined.pem': `${keyText}\n${chain}` }),
  };
  const labels = { ...secretTemplate?.labels, [`controller.${API_GROUP}/fao`]: 'true' };
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: secretName, namespace: metadata.namespace, labels, annotations },
    type,
    data: mapValues(data, (value) => Buffer.from(value).toString('base64')),
  };
}
