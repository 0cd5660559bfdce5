import { hostname } from 'node:os';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { deleteLeaderLeases } from '../../cluster/leader-leases.ts';
import type { Session } from '../session.ts';
import type { Operator } from './operator.ts';

/** Deletes the leader leases of operators' earlier processes on this machine. */
export const deleteStaleLeaderLeases = (controlPlane: ControlPlane, namespace?: string): Promise<void> =>
  deleteLeaderLeases(controlPlane, (identity) => identity.startsWith(`${hostname()}_`), { namespace });

/** Restarts them in the order in which they were spawned, since one may depend on another. */
export async function restartOperators({ controlPlane }: Session, operators: Operator[]): Promise<void> {
  await deleteStaleLeaderLeases(controlPlane);
  for (const operator of operators) await operator.restart();
}
