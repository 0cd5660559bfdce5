import * as z from 'zod';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { runWithClusterTimeout } from '../../cluster/timeout.ts';
import { durationSchema } from '../../config/schema/common.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { readClusterState } from './cluster-state.ts';
import { computePlacement } from './compute.ts';
import { waitForIdleScheduling } from './idle.ts';
import type { Placement } from './types.ts';

export interface PlacementOptions {
  /** How long scheduling may take to become idle: milliseconds, or such as `10m`. Default: the cluster's timeout. */
  timeout?: number | string;
  signal?: AbortSignal;
}

export const waitOptionsSchema = z.strictObject({
  timeout: durationSchema.optional(),
  signal: z.custom<AbortSignal>().optional(),
});

export async function getPlacement(controlPlane: ControlPlane, options: PlacementOptions = {}): Promise<Placement> {
  const { settings } = controlPlane;
  const { timeout = settings.timeout, signal } = parseOrThrow(
    waitOptionsSchema,
    options,
    'the options of getPlacement',
  );
  await waitForIdleScheduling(controlPlane, { timeoutMs: timeout, signal });
  return computePlacement(
    await runWithClusterTimeout('Reading the placement', settings, signal, (signal) =>
      readClusterState(controlPlane, signal),
    ),
  );
}
