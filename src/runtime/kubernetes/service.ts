import type { V1ServiceSpec } from '@kubernetes/client-node';
import type { ComponentSpec } from '../../spec/component.ts';
import type { ObjectTemplate } from './host.ts';
import { getSelector } from './workload.ts';

export function buildService(
  id: string,
  spec: ComponentSpec,
  ports: string[],
  name: string,
  over?: V1ServiceSpec,
): ObjectTemplate {
  const selector = getSelector(id, spec.name);
  const numbers = new Set(ports.map((port) => spec.ports[port]?.defaultPort));
  const isForUser = Object.values(spec.ports).some(({ audience }) => audience === 'user');
  const hasOtherReplica = isForUser && (spec.workload?.replicas ?? 1) > 1;
  return {
    kind: 'Service',
    metadata: { name, labels: selector },
    spec: {
      selector,
      ports: [...numbers].map((port) => ({ name: `tcp-${port}`, port })),
      // kubeling detects readiness before the kubelet does, and a webhook is ready only after it has been called.
      publishNotReadyAddresses: !hasOtherReplica,
      ...over,
    },
  };
}
