import type { KubeList } from '../kube/objects.ts';
import { planNodes } from '../support/node-plan.ts';
import { selectSimulatedGroups } from '../support/real-nodes.ts';
import { GROUP_LABEL, type NodeGroup, type NodesRequest, TEMPLATE_ANNOTATION } from '../support/simulation.ts';
import type { ControlPlane } from './control-plane.ts';
import { callSimulator } from './simulator-client.ts';
import { runWithClusterTimeout } from './timeout.ts';

/** Reconciles the node groups with the settings, and returns the removed nodes' names. Other nodes are kept. */
export async function createNodes(
  controlPlane: ControlPlane,
  signal: AbortSignal,
  { createOnly = false } = {},
): Promise<string[]> {
  const groups = selectSimulatedGroups(controlPlane.settings.nodes);
  return controlPlane.hasComponent('simulator')
    ? reconcileNodeGroups(controlPlane, { groups, prune: true, createOnly }, signal)
    : [];
}

/** The names of the nodes that `createNodes` would remove if the settings had these `groups`. */
export function listSurplusNodes(
  controlPlane: ControlPlane,
  groups: NodeGroup[],
  signal: AbortSignal,
): Promise<string[]> {
  return runWithClusterTimeout('Listing the nodes', controlPlane.settings, signal, async (signal) => {
    const { items } = await (await controlPlane.getApiClient()).get<KubeList>('/api/v1/nodes', { signal });
    const nodes = items.map(({ metadata: { name = '', labels, annotations } }) => ({
      name,
      group: labels?.[GROUP_LABEL],
      template: annotations?.[TEMPLATE_ANNOTATION],
    }));
    return planNodes(nodes, { groups: selectSimulatedGroups(groups), prune: true }).surplus;
  });
}

export async function reconcileNodeGroups(
  controlPlane: ControlPlane,
  request: NodesRequest,
  signal: AbortSignal,
): Promise<string[]> {
  const body = await runWithClusterTimeout('Making the nodes ready', controlPlane.settings, signal, (signal) =>
    callSimulator(controlPlane, 'PUT', '/nodes', { body: JSON.stringify(request), signal }),
  );
  return JSON.parse(body.toString());
}
