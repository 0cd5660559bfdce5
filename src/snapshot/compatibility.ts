import { indentLines, KubelingError } from '../support/errors.ts';
import { getMinorRelease } from '../support/semantic-version.ts';
import type { SnapshotOrigin } from './saved-state.ts';

export type ClusterParameters = Pick<SnapshotOrigin, 'kubeVersion' | 'serviceSubnet' | 'podSubnet'>;

/** Throws if `cluster` could not decode the objects of `origin`, or if their addresses are outside its CIDRs. */
export function assertSnapshotCompatible(
  description: string,
  origin: SnapshotOrigin,
  cluster: ClusterParameters,
): void {
  const parameters = [
    ['Kubernetes', getMinorRelease(origin.kubeVersion), getMinorRelease(cluster.kubeVersion)],
    ['the service subnet', origin.serviceSubnet, cluster.serviceSubnet],
    ['the pod subnet', origin.podSubnet, cluster.podSubnet],
  ];
  const mismatches = parameters.filter(([, saved, live]) => saved !== live);
  if (mismatches.length === 0) return;
  const reasons = mismatches.map(
    ([parameter, saved, live]) => `It was saved with ${parameter} ${saved}, and the cluster has ${live}.`,
  );
  const config = [
    `kubeVersion: "${getMinorRelease(origin.kubeVersion)}"`,
    `networking: { serviceSubnet: ${origin.serviceSubnet}, podSubnet: ${origin.podSubnet} }`,
  ];
  const advice = 'Nothing was changed. Create a cluster for it, with these settings:';
  throw new KubelingError(
    [
      `${description} does not fit this cluster.`,
      indentLines(reasons.join('\n')),
      advice,
      indentLines(config.join('\n')),
    ].join('\n'),
  );
}
