// When `apply cluster` rewrites an object that a user had edited, the result contains both. The baseline then keeps the
// old object, and the next reset repeats the change on that.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import type { ControlPlane } from '../cluster/control-plane.ts';
import type { KubeObject } from '../kube/objects.ts';
import { readStoredFile, type StoredFormat, writeStoredFile } from '../support/stored-file.ts';
import { createAbortController } from '../support/wait.ts';

export interface DeferredChange {
  manifests: KubeObject[];
  declaresNodes: boolean;
}

const FORMAT: StoredFormat<DeferredChange> = {
  schema: z.object({ manifests: z.array(z.any()), declaresNodes: z.boolean() }),
  migrations: [],
};

const getChangePath = ({ directory }: ControlPlane): string => join(directory, 'baseline-change.json');

export const writeDeferredChange = (controlPlane: ControlPlane, change: DeferredChange): void =>
  writeStoredFile(getChangePath(controlPlane), FORMAT, change, { durable: !controlPlane.ephemeral });

export const readDeferredChange = (controlPlane: ControlPlane): DeferredChange | undefined =>
  readStoredFile(getChangePath(controlPlane), FORMAT);

/** Call it on a cluster that was just reset. If a change is deferred, it applies that and calls `saveBaseline`. */
export async function applyDeferredChange(
  controlPlane: ControlPlane,
  saveBaseline: () => Promise<void>,
  signal: AbortSignal = createAbortController().signal,
): Promise<void> {
  const change = readDeferredChange(controlPlane);
  if (!change) return;
  if (change.declaresNodes) await (await import('../cluster/node-groups.ts')).createNodes(controlPlane, signal);
  if (change.manifests.length)
    await (await import('../cluster/apply-manifests.ts')).applyManifests(controlPlane, change.manifests, { signal });
  await saveBaseline();
  rmSync(getChangePath(controlPlane));
}
