import type { ControlPlane } from '../../cluster/control-plane.ts';
import { reconcileNodeGroups } from '../../cluster/node-groups.ts';
import { formatCommand } from '../../cluster/record.ts';
import { createExitError } from '../../cluster/supervisor/start-error.ts';
import { nodeGroupSchema, scaleRequestSchema } from '../../config/schema/simulation.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { appendErrorMessage, UsageError } from '../../support/errors.ts';
import { selectSimulatedGroups } from '../../support/real-nodes.ts';
import type { NodeGroup } from '../../support/simulation.ts';
import { formatSuggestion } from '../../support/suggest.ts';
import { createAbortController } from '../../support/wait.ts';

export interface ScaleOptions {
  /** Needed when the cluster has more than one node group. */
  group?: string;
}

/** Sets the size of a node group, and returns the removed nodes' names. The highest indexes are removed first. */
export async function scaleNodes(
  controlPlane: ControlPlane,
  replicas: number,
  options: ScaleOptions = {},
): Promise<string[]> {
  const { group } = parseOrThrow(scaleRequestSchema, { ...options, replicas }, 'the request to scale nodes');
  const selected = { ...selectGroup(controlPlane, group), count: replicas };
  if (selected.real) return (await import('../real-nodes.ts')).scaleRealGroup(controlPlane, selected);
  const groups = selectSimulatedGroups([...controlPlane.settings.nodes.filter(({ real }) => real), selected]);
  const isSimulating =
    Object.hasOwn(await controlPlane.runtime.listRunning(), 'simulator') && controlPlane.hasComponent('simulator');
  const controller = createAbortController();
  const { signal } = controller;
  // Without etcd, the simulator would retry until the timeout.
  const rejectOnExit = async (component: string) => {
    const exit = await controlPlane.runtime.waitForExit(component, signal);
    const error = await createExitError(controlPlane, component, exit, 'while scaling');
    throw appendErrorMessage(error, `Start it with: ${formatCommand(controlPlane.name, 'start cluster')}`);
  };
  const exits = isSimulating && controlPlane.hasComponent('etcd') ? [rejectOnExit('etcd')] : [];
  try {
    return await Promise.race([reconcileNodeGroups(controlPlane, { groups, prune: false }, signal), ...exits]);
  } finally {
    controller.abort();
  }
}

function selectGroup({ name, settings }: ControlPlane, requestedName: string | undefined): NodeGroup {
  const groups = settings.nodes.length ? settings.nodes : [nodeGroupSchema.parse({})];
  const names = groups.map((group) => group.name);
  const [selected, another] = groups.filter((group) => requestedName === undefined || group.name === requestedName);
  if (!selected)
    throw new UsageError(
      `The cluster ${name} has no node group ${requestedName}. ${formatSuggestion(`${requestedName}`, names)}`,
    );
  if (!another) return selected;
  throw new UsageError(`The cluster ${name} has the node groups ${names.join(', ')}. Choose one with --group.`);
}
