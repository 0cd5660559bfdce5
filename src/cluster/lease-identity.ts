// The kubeconfig of a pooled cluster has a new certificate for each lease, so the audit log shows which lease a write is from.
import { randomUUID, X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { writePrivateFile } from '../support/files.ts';
import { LEASE_GROUP } from '../support/labels.ts';
import { ADMIN_CERTIFICATE, type ControlPlane } from './control-plane.ts';

/** Issues the certificate of a later lease, and returns a function that stores it. */
export async function prepareLeaseCertificate({ pki }: ControlPlane): Promise<() => void> {
  const issuer = new (await import('../pki/issuer.ts')).Issuer(pki);
  const groups = [...ADMIN_CERTIFICATE.groups, LEASE_GROUP, `${LEASE_GROUP}:${randomUUID()}`];
  const certificate = issuer.reissue('lease', { ...ADMIN_CERTIFICATE, groups });
  return () => writePrivateFile(pki.getPath('lease.crt'), certificate);
}

/** Replaces the certificate of the cluster's kubeconfig. The file changes at the next reset or `writeKubeconfigs`. */
export const issueLeaseCertificate = async (controlPlane: ControlPlane): Promise<void> =>
  (await prepareLeaseCertificate(controlPlane))();

export const hasLeaseCertificate = ({ pki }: ControlPlane): boolean => existsSync(pki.getPath('lease.crt'));

/** Returns the group that only the current lease's certificate has. */
export function readLeaseGroup(controlPlane: ControlPlane): string | undefined {
  if (!hasLeaseCertificate(controlPlane)) return undefined;
  const { subject } = new X509Certificate(controlPlane.pki.read('lease.crt'));
  return subject.match(new RegExp(`${LEASE_GROUP}:[\\w-]+`))?.[0];
}

/** Returns the groups that attribute a certificate's writes to the current lease. A cluster outside a pool has none. */
export function listLeaseGroups(controlPlane: ControlPlane): string[] {
  const group = readLeaseGroup(controlPlane);
  return group ? [LEASE_GROUP, group] : [];
}

/** It holds the kubeconfigs of service accounts and other users. */
export const getIdentitiesDirectory = ({ directory }: ControlPlane): string => join(directory, 'identities');
