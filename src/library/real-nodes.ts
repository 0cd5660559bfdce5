// The operations on real nodes that a cluster's handle offers.
import type { ControlPlane } from '../cluster/control-plane.ts';
import { listNodeSpecs, listRunningNodes, runNodeCommand } from '../cluster/real-nodes/commands.ts';
import { type LoadedImage, loadImages } from '../cluster/real-nodes/images.ts';
import { joinRealNodes } from '../cluster/real-nodes/join.ts';
import { markNodeUnreachable, unmarkNodeUnreachable } from '../cluster/real-nodes/node-objects.ts';
import { resizeRealGroups } from '../cluster/real-nodes/scale.ts';
import { formatCommand } from '../cluster/record.ts';
import { isApiUp, startComponents } from '../cluster/supervisor/components.ts';
import { runWithClusterTimeout } from '../cluster/timeout.ts';
import { type ImageSource, imageSourceSchema } from '../config/schema/images.ts';
import { nodeGroupSchema } from '../config/schema/simulation.ts';
import { parseOrThrow } from '../config/validation.ts';
import { KubelingError } from '../support/errors.ts';
import { countNodeSpecs } from '../support/real-nodes.ts';
import type { NodeGroup } from '../support/simulation.ts';
import { createAbortController } from '../support/wait.ts';

export function loadImage(
  controlPlane: ControlPlane,
  input: ImageSource,
  { signal }: { signal?: AbortSignal } = {},
): Promise<LoadedImage[]> {
  const source = parseOrThrow(imageSourceSchema, input, 'the image to load');
  const load = () =>
    runWithClusterTimeout('Loading the image', controlPlane.settings, signal, (signal) =>
      loadImages(controlPlane, source, signal),
    );
  return controlPlane.runExclusively(load, signal);
}

/** A start joins the nodes itself, unless all of their containers are running already. */
async function startNodes(controlPlane: ControlPlane, names: string[], signal: AbortSignal): Promise<void> {
  const started = await startComponents(controlPlane, names, { signal });
  if (started.length === 0) await joinRealNodes(controlPlane, { signal });
}

/** Returns the names of the removed nodes. */
export function scaleRealGroup(controlPlane: ControlPlane, group: NodeGroup): Promise<string[]> {
  const { name, count } = parseOrThrow(nodeGroupSchema, group, 'the request to scale nodes');
  const { signal } = createAbortController();
  return controlPlane.runExclusively(async () => {
    if (!(await isApiUp(controlPlane)))
      throw new KubelingError(
        `The cluster is stopped. Start it with: ${formatCommand(controlPlane.name, 'start cluster')}`,
      );
    const listMembers = () => listNodeSpecs(controlPlane).filter(({ node }) => node.group === name);
    const counts = countNodeSpecs(controlPlane.specs).set(name, count);
    const removed = await resizeRealGroups(controlPlane, counts, signal);
    await startNodes(
      controlPlane,
      listMembers().map((spec) => spec.name),
      signal,
    );
    return removed;
  });
}

/** Kills the kubelets and pods of those `names` that are real nodes, and reports them as unreachable. */
export function failRealNodes(controlPlane: ControlPlane, names: string[], signal: AbortSignal): Promise<void> {
  return controlPlane.runExclusively(async () => {
    const api = await controlPlane.getApiClient();
    const running = await listRunningNodes(controlPlane);
    const failing = listNodeSpecs(controlPlane).filter(({ name }) => names.includes(name));
    await Promise.all(
      failing.map(async (spec) => {
        if (running.includes(spec)) await runNodeCommand(controlPlane, spec.name, ['halt'], { signal });
        await markNodeUnreachable(api, spec.name, signal);
      }),
    );
  }, signal);
}

/** Starts the kubelets of those `names` that are real nodes, which must no longer be marked as failed. */
export function recoverRealNodes(controlPlane: ControlPlane, names: string[], signal: AbortSignal): Promise<void> {
  return controlPlane.runExclusively(async () => {
    const recovering = listNodeSpecs(controlPlane)
      .map(({ name }) => name)
      .filter((name) => names.includes(name));
    if (recovering.length === 0) return;
    await startNodes(controlPlane, recovering, signal);
    const api = await controlPlane.getApiClient();
    await Promise.all(recovering.map((name) => unmarkNodeUnreachable(api, name, signal)));
  }, signal);
}
