import type { ControlPlane } from '../cluster/control-plane.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { writeOutputFile } from '../process/output-file.ts';
import { assertSnapshotCompatible } from '../snapshot/compatibility.ts';
import { encodeState, readStateFile } from '../snapshot/file.ts';
import { reissueEncryptedTokens } from './encrypted-tokens.ts';
import { createCheckpoint, type RestoreOptions, restoreCheckpoint } from './restore.ts';

const readSnapshot = (file: string) =>
  readStateFile(file, 'Nothing was changed. Use another copy, or create a new one with `kubeling snapshot save`.');

export async function saveSnapshot(controlPlane: ControlPlane, file: string, options?: RestoreOptions): Promise<void> {
  writeOutputFile(file, encodeState(await createCheckpoint(controlPlane, options)));
}

export async function restoreSnapshot(
  controlPlane: ControlPlane,
  file: string,
  options?: RestoreOptions,
): Promise<void> {
  const state = await readSnapshot(file);
  await restoreCheckpoint(controlPlane, state, { ...options, description: `The snapshot ${file}` });
  await reissueEncryptedTokens(controlPlane, state, options?.signal);
}

/** Throws if a snapshot is damaged, or is not compatible with `settings`. */
export async function checkSnapshot(
  file: string,
  settings: Pick<Settings, 'kubeVersion' | 'networking'>,
): Promise<void> {
  const { origin } = await readSnapshot(file);
  assertSnapshotCompatible(`The snapshot ${file}`, origin, {
    kubeVersion: settings.kubeVersion,
    ...settings.networking,
  });
}
