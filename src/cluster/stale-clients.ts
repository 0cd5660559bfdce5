import { StaleClientError } from '../support/error-classes.ts';
import { indentLines } from '../support/errors.ts';
import { LEASE_GROUP } from '../support/labels.ts';
import { type AuditEvent, readAuditEvents } from './audit-log.ts';
import type { ControlPlane } from './control-plane.ts';
import { hasLeaseCertificate, readLeaseGroup } from './lease-identity.ts';
import { readResetStatus } from './reset-status.ts';

const MAX_LISTED_WRITES = 5;

const isEffectiveWrite = ({ verb, requestURI, responseStatus }: AuditEvent): boolean =>
  /^(create|update|patch|delete)/.test(verb) && (responseStatus?.code ?? 0) < 300 && !requestURI.includes('dryRun=');

/**
 * Returns an error if a client with an earlier lease's kubeconfig has written since the last reset. A reset cannot detect
 * one that writes rarely or only deletes. `sharedGroup` is that of a lease whose clients may continue.
 */
export async function detectStaleClient(
  controlPlane: ControlPlane,
  sharedGroup?: string,
): Promise<StaleClientError | undefined> {
  const { verifiedTime } = hasLeaseCertificate(controlPlane) ? readResetStatus(controlPlane.directory) : {};
  if (verifiedTime === undefined) return undefined;
  const allowedGroups = [readLeaseGroup(controlPlane), sharedGroup].filter(Boolean);
  const isStale = (line: string): boolean =>
    line.includes(`"${LEASE_GROUP}:`) && !allowedGroups.some((group) => line.includes(`"${group}"`));
  const signal = AbortSignal.timeout(controlPlane.settings.timeout);
  const writes = (await readAuditEvents(controlPlane, verifiedTime, isStale, signal)).filter(isEffectiveWrite);
  if (writes.length === 0) return undefined;
  const lines = writes.map(
    ({ userAgent = 'no user agent', verb, requestURI }) => `${userAgent}: ${verb} ${requestURI.split('?')[0]}`,
  );
  return new StaleClientError(
    `A client from an earlier test or run wrote to the cluster ${controlPlane.name} during this one.\n` +
      `${indentLines([...new Set(lines)].slice(0, MAX_LISTED_WRITES).join('\n'))}\n` +
      'Stop each client, timer and process when its test ends, and load the kubeconfig again in each test.',
    [...new Set(writes.flatMap(({ userAgent }) => userAgent ?? []))],
  );
}
