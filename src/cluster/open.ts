import { ClusterNotFoundError } from '../support/error-classes.ts';
import { KubelingError } from '../support/errors.ts';
import { formatSuggestion } from '../support/suggest.ts';
import { ControlPlane } from './control-plane.ts';
import { type ClusterRecord, formatCommand, getClusterDirectory, listClusterNames, readRecord } from './record.ts';
import { openClusterRuntime } from './status.ts';

export async function createControlPlaneHandle(
  record: ClusterRecord,
  directory = getClusterDirectory(record.name),
): Promise<ControlPlane> {
  return new ControlPlane(record, directory, await openClusterRuntime(record, directory));
}

export async function openControlPlane(name: string): Promise<ControlPlane> {
  const record = readRecord(getClusterDirectory(name));
  if (record) return createControlPlaneHandle(record);
  const others = listClusterNames().filter((other) => other !== name);
  const hint = others.length ? `${formatSuggestion(name, others)} Pick one with --name, or create` : 'Create';
  throw new ClusterNotFoundError(
    `There is no cluster named ${name}.\n${hint} it with: ${formatCommand(name, 'create cluster')}`,
    name,
  );
}

/** Throws for a cluster whose create or delete did not finish. */
export function assertClusterCreated({ name, phase }: ClusterRecord): void {
  if (phase === 'created') return;
  const command = phase === 'creating' ? 'create' : 'delete';
  throw new KubelingError(
    `The ${command} of the cluster ${name} did not finish.\nRemove it with: ${formatCommand(name, 'delete cluster')}`,
  );
}
