// Volumes with content, on real nodes. `watch_volumes` in node/node.sh creates and deletes their directories.
import { REAL_LABEL, VOLUME_NODE_LABEL, VOLUMES_DIRECTORY } from '../support/real-nodes.ts';
import type { NodeRecord } from './nodes.ts';

/** Returns the real node that must hold a new volume: the selected one, or any if the claim does not wait for a pod. */
export function selectVolumeNode(
  nodes: ReadonlyMap<string, NodeRecord>,
  selectedName: string | undefined,
): string | undefined {
  const candidates = selectedName ? [nodes.get(selectedName)].values() : nodes.values();
  return candidates.find((node) => node?.labels[REAL_LABEL] === 'true' && (selectedName || !node.isFailed))?.name;
}

export function convertToLocalVolume(
  { metadata, spec }: { metadata: { name: string }; spec: object },
  nodeName: string,
): object {
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [nodeName] }];
  return {
    metadata: { ...metadata, labels: { [VOLUME_NODE_LABEL]: nodeName } },
    spec: {
      ...spec,
      csi: undefined,
      mountOptions: undefined,
      local: { path: `${VOLUMES_DIRECTORY}/${metadata.name}` },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
}
