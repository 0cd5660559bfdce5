import { formatCommand } from '../cluster/record.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { describeChange } from '../provision/dry-run.ts';
import { previewRemovedNodes } from '../provision/reconfigure.ts';
import type { Cluster } from './cluster.ts';

/** Returns what applying `settings` would change, as text. It is empty if the cluster already matches. */
export async function describeReconfiguration(
  cluster: Cluster,
  settings: Settings,
  signal: AbortSignal,
): Promise<string> {
  const { controlPlane } = cluster.session;
  const lines = [await describeChange(controlPlane, settings, signal)];
  const nodes = await previewRemovedNodes(controlPlane, settings, signal);
  if (!nodes) {
    const command = formatCommand(cluster.name, 'start cluster');
    lines.push('# nodes: unknown', `To see which would be removed, first run: ${command}`);
  } else if (nodes.length) {
    lines.push('# nodes: remove, with their pods', ...nodes.map((node) => `- ${node}`));
  }
  return lines.join('\n').trim();
}
