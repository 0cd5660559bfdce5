// The parts of cert-manager.io/v1 that the stand-in reads.
import type { KubeObject } from '../../kube/objects.ts';
import type { CertificateUsage } from '../../pki/oids.ts';
import { parseDuration } from '../../support/units.ts';

export const API_GROUP = 'cert-manager.io';
export const API_ROOT = `/apis/${API_GROUP}/v1`;
export const CERTIFICATE_NAME_ANNOTATION = `${API_GROUP}/certificate-name`;

const DEFAULT_DURATION = '2160h';

export interface CertificateSpec {
  secretName: string;
  issuerRef: { name: string; kind?: string; group?: string };
  commonName?: string;
  subject?: Record<string, string[] | string | undefined>;
  dnsNames?: string[];
  ipAddresses?: string[];
  uris?: string[];
  emailAddresses?: string[];
  isCA?: boolean;
  usages?: CertificateUsage[];
  duration?: string;
  renewBefore?: string;
  renewBeforePercentage?: number;
  signatureAlgorithm?: string;
  privateKey?: { algorithm?: string; size?: number; encoding?: string; rotationPolicy?: string };
  secretTemplate?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  additionalOutputFormats?: { type: string }[];
  literalSubject?: string;
  otherNames?: unknown[];
  nameConstraints?: object;
  keystores?: Record<string, { create: boolean }>;
}

export interface Condition {
  type: string;
  status: 'True' | 'False';
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

/** Why an issuer or a certificate is not ready. */
export type Problem = Pick<Condition, 'reason' | 'message'>;

export const getDurationMs = ({ duration = DEFAULT_DURATION }: CertificateSpec): number => parseDuration(duration);

export function getRenewBeforeMs(spec: CertificateSpec): number {
  if (spec.renewBefore) return parseDuration(spec.renewBefore);
  return getDurationMs(spec) * (spec.renewBeforePercentage === undefined ? 1 / 3 : spec.renewBeforePercentage / 100);
}

export const getObjectPath = (plural: string, { namespace, name }: { namespace?: string; name?: string }): string =>
  `${API_ROOT}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${plural}/${encodeURIComponent(name ?? '')}`;

export function getIssuerPath({ metadata, spec: { issuerRef } }: KubeObject): string {
  return issuerRef.kind === 'ClusterIssuer'
    ? getObjectPath('clusterissuers', { name: issuerRef.name })
    : getObjectPath('issuers', { namespace: metadata.namespace, name: issuerRef.name });
}

export const readSecretValue = (secret: KubeObject | undefined, key: string): string =>
  Buffer.from(secret?.data?.[key] ?? '', 'base64').toString();
