// The checks of cert-manager's webhook (internal/apis/certmanager/validation) on the fields that the stand-in uses.
import { isIP } from 'node:net';
import { DURATION_PATTERN } from '../../support/units.ts';
import { API_GROUP, type CertificateSpec, getDurationMs, getRenewBeforeMs } from './objects.ts';

const MINUTE_MS = 60_000;
const MAX_COMMON_NAME_LENGTH = 64;
const SUBDOMAIN_PATTERN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const ISSUER_TYPES = ['selfSigned', 'ca', 'acme', 'vault', 'venafi'];

const listViolations = (rules: [isViolated: unknown, message: string][]): string[] =>
  rules.filter(([isViolated]) => isViolated).map(([, message]) => message);

/** Returns one message for each violation. */
export function validateCertificate(spec: CertificateSpec): string[] {
  const { secretName = '', issuerRef, commonName = '', dnsNames = [], ipAddresses = [], privateKey = {} } = spec;
  const { algorithm = 'RSA', size } = privateKey;
  const names = [
    commonName,
    spec.literalSubject,
    dnsNames,
    ipAddresses,
    spec.uris,
    spec.emailAddresses,
    spec.otherNames,
  ];
  const invalidDuration = (['duration', 'renewBefore'] as const).find(
    (field) => !DURATION_PATTERN.test(spec[field] ?? '0'),
  );
  if (invalidDuration) return [`spec.${invalidDuration} must be a duration in h, m or s, such as 2160h`];
  const [durationMs, renewBeforeMs] = [getDurationMs(spec), getRenewBeforeMs(spec)];
  const isBuiltInIssuer = (issuerRef?.group || API_GROUP) === API_GROUP;
  const signingAlgorithm = spec.signatureAlgorithm?.match(/RSA|ECDSA|Ed25519/)?.[0] ?? algorithm;
  return listViolations([
    [!SUBDOMAIN_PATTERN.test(secretName), 'spec.secretName must be a DNS subdomain'],
    [!issuerRef?.name, 'spec.issuerRef.name is required'],
    [
      isBuiltInIssuer && !/^((Cluster)?Issuer)?$/.test(issuerRef?.kind ?? ''),
      'spec.issuerRef.kind must be Issuer or ClusterIssuer',
    ],
    [!names.some((each) => each?.length), 'spec needs a commonName, dnsNames, ipAddresses, uris or emailAddresses'],
    [
      Buffer.byteLength(commonName) > MAX_COMMON_NAME_LENGTH,
      `spec.commonName must have at most ${MAX_COMMON_NAME_LENGTH} bytes`,
    ],
    [new Set(dnsNames).size < dnsNames.length, 'spec.dnsNames has a duplicate'],
    [ipAddresses.some((address) => !isIP(address)), 'spec.ipAddresses has an invalid address'],
    [
      algorithm === 'RSA' && size && (size < 2048 || size > 8192),
      'spec.privateKey.size must be from 2048 to 8192 for RSA',
    ],
    [
      algorithm === 'ECDSA' && size && ![256, 384, 521].includes(size),
      'spec.privateKey.size must be 256, 384 or 521 for ECDSA',
    ],
    [signingAlgorithm !== algorithm, `spec.signatureAlgorithm does not fit the key algorithm ${algorithm}`],
    [durationMs < 60 * MINUTE_MS, 'spec.duration must be at least 1h'],
    [
      spec.renewBefore && spec.renewBeforePercentage !== undefined,
      'spec.renewBefore and spec.renewBeforePercentage exclude each other',
    ],
    [
      renewBeforeMs < 5 * MINUTE_MS || renewBeforeMs >= durationMs,
      'spec.renewBefore must be at least 5m, and less than spec.duration',
    ],
  ]);
}

export const validateIssuer = (spec: Record<string, { secretName?: string } | undefined> = {}): string[] =>
  listViolations([
    [
      ISSUER_TYPES.filter((type) => spec[type]).length !== 1,
      `spec must have exactly one of ${ISSUER_TYPES.join(', ')}`,
    ],
    [spec.ca && !spec.ca.secretName, 'spec.ca.secretName is required'],
  ]);

/** Returns the fields that cert-manager accepts and the stand-in cannot honour. */
export const listUnsupportedFields = (spec: CertificateSpec): string[] =>
  listViolations([
    [(spec.issuerRef.group || API_GROUP) !== API_GROUP, 'an external issuer'],
    [spec.literalSubject, 'literalSubject'],
    [spec.otherNames?.length, 'otherNames'],
    [spec.nameConstraints, 'nameConstraints'],
    [Object.values(spec.keystores ?? {}).some(({ create }) => create), 'keystores'],
    [spec.privateKey?.algorithm === 'MLDSA', 'MLDSA keys'],
  ]);
