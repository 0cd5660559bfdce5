import { hash } from 'node:crypto';
import { existsSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { formatOwnIdentity, isProcessAlive, parseIdentity } from './identity.ts';

const PID_NAMESPACE = '/proc/self/ns/pid';

/** Identifies the scope of pids. A directory may be shared with other machines and containers. */
function getPidNamespaceId(): string {
  const namespace = existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : '';
  return hash('sha256', `${hostname()} ${namespace}`).slice(0, 8);
}

const getTokenPrefix = (): string => `kubeling_${getPidNamespaceId()}_`;

/** Identifies this process, in characters that are valid in any file name. */
export const createOwnerToken = (): string => getTokenPrefix() + formatOwnIdentity();

/** Returns true only for the token of a kubeling process that is known to have exited. */
export function isOwnerDead(token: string): boolean {
  const prefix = getTokenPrefix();
  const owner = token.startsWith(prefix) && parseIdentity(token.slice(prefix.length));
  return !!owner && !isProcessAlive(owner);
}
