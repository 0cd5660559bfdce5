// The state that reset returns to, stored in the cluster's directory so that any process can reset.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { formatCommand } from '../cluster/record.ts';
import { readStateFile, writeStateFile } from '../snapshot/file.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { KubelingError } from '../support/errors.ts';
import { getStateStore } from './store.ts';

const getBaselinePath = (controlPlane: ControlPlane) => join(controlPlane.directory, 'baseline.snapshot');

/** Changes when another process replaces the file. */
function getFileVersion(controlPlane: ControlPlane): string | undefined {
  const stats = statSync(getBaselinePath(controlPlane), { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
}

export function writeBaseline(controlPlane: ControlPlane, baseline: SavedState): void {
  writeStateFile(getBaselinePath(controlPlane), baseline, { durable: !controlPlane.ephemeral });
  getStateStore(controlPlane).baseline = { fileVersion: getFileVersion(controlPlane), state: baseline };
}

export async function readBaseline(controlPlane: ControlPlane): Promise<SavedState> {
  const fileVersion = getFileVersion(controlPlane);
  const remedy = `Delete the cluster with \`${formatCommand(controlPlane.name, 'delete cluster')}\`, and create it again.`;
  if (!fileVersion)
    throw new KubelingError(
      `The cluster ${controlPlane.name} has no state to return to: its create did not finish. ${remedy}`,
    );
  const store = getStateStore(controlPlane);
  if (store.baseline?.fileVersion !== fileVersion)
    store.baseline = { fileVersion, state: await readStateFile(getBaselinePath(controlPlane), remedy) };
  return store.baseline.state;
}
