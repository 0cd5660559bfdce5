import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { explainFullDisk } from '../cluster/disk-space.ts';
import { addToUserKubeconfig, validateUserKubeconfig } from '../cluster/kubeconfigs.ts';
import { withClusterLock } from '../cluster/lock.ts';
import { createControlPlaneHandle } from '../cluster/open.ts';
import { createRecord, formatCommand, getClusterDirectory, readRecord, writeRecord } from '../cluster/record.ts';
import { writeRecoveryFile } from '../cluster/recovery-file.ts';
import { stopComponents } from '../cluster/supervisor/components.ts';
import type { LaunchOptions } from '../cluster/supervisor/launch.ts';
import type { Settings } from '../config/schema/cluster.ts';
import type { OperationOptions } from '../spec/runtime.ts';
import { ClusterExistsError } from '../support/error-classes.ts';
import { appendErrorMessage, getErrorMessage } from '../support/errors.ts';
import { DEFAULT_CLUSTER } from '../support/names.ts';
import { runStepsInOrder, type StepRunner } from '../support/steps.ts';
import { createAbortController } from '../support/wait.ts';
import { planBootstrap } from './bootstrap.ts';
import { deleteClusterResources } from './delete.ts';
import { computeAppliedDigest, readSettingsManifests } from './manifests.ts';

export interface CreateOptions {
  /** Aborting rolls the create back. */
  signal?: AbortSignal;
  /** After a failure, keep the stopped cluster and its logs. */
  retain?: boolean;
  onProgress?: OperationOptions['onProgress'];
  /** @internal Runs the steps of the create, for a caller that displays them. */
  runSteps?: StepRunner;
}

/** Returns a ready cluster. On failure, the create is rolled back. */
export async function createControlPlane(
  settings: Settings,
  options: CreateOptions & Pick<LaunchOptions, 'finalStage'> & { ephemeral?: boolean } = {},
): Promise<ControlPlane> {
  const {
    ephemeral = false,
    signal = createAbortController().signal,
    onProgress,
    retain,
    finalStage,
    runSteps = runStepsInOrder,
  } = options;
  const name = settings.name ?? DEFAULT_CLUSTER;
  const directory = getClusterDirectory(name);
  assertNameAvailable(directory);
  const objects = await readSettingsManifests(settings, { signal, onProgress });
  const userKubeconfig = ephemeral ? undefined : await validateUserKubeconfig(settings.kubeconfig);

  const create = async () => {
    assertNameAvailable(directory);
    rmSync(directory, { recursive: true, force: true });
    const record = createRecord({ name, id: randomBytes(6).toString('hex'), ephemeral, settings });
    const controlPlane = await createControlPlaneHandle(record);
    try {
      writeRecord(directory, record);
      writeRecoveryFile(directory, record);
      const steps = planBootstrap(controlPlane, objects, { signal, onProgress, finalStage });
      if (userKubeconfig)
        steps.push({ title: 'Updating the kubeconfig', run: () => addToUserKubeconfig(controlPlane, userKubeconfig) });
      await runSteps(steps);
      signal.throwIfAborted();
      controlPlane.updateRecord({ phase: 'created', applied: computeAppliedDigest(settings, objects) });
      return controlPlane;
    } catch (error) {
      throw await rollBackCreate(controlPlane, explainFullDisk(directory, error), retain);
    }
  };
  return withClusterLock(directory, create, signal);
}

function assertNameAvailable(directory: string): void {
  const record = readRecord(directory);
  if (!record) return;
  const { name, phase } = record;
  const state = phase === 'created' ? 'already exists' : 'is being created or deleted, or that was interrupted';
  throw new ClusterExistsError(
    `A cluster named ${name} ${state}.\nChoose another name with --name, or remove it with: ${formatCommand(name, 'delete cluster')}`,
    name,
  );
}

async function rollBackCreate(controlPlane: ControlPlane, cause: unknown, retain = false): Promise<Error> {
  const { name, specs } = controlPlane;
  const ranAnything = Object.keys(controlPlane.record.fingerprints).length > 0;
  let outcome: string;
  try {
    if (retain && ranAnything) {
      await stopComponents(controlPlane, specs).finally(() => controlPlane.close());
      outcome = `The cluster is stopped and kept. Read its logs with: ${formatCommand(name, 'logs COMPONENT')}`;
    } else {
      await deleteClusterResources(controlPlane);
      outcome = `Nothing was left behind.${ranAnything ? ' Add --retain to keep the logs.' : ''}`;
    }
  } catch (error) {
    outcome = `Cleaning up failed too: ${getErrorMessage(error)}`;
  }
  return appendErrorMessage(cause, outcome);
}
