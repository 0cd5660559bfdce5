// Decides as `kubectl rollout status` does: staging/src/k8s.io/kubectl/pkg/polymorphichelpers/rollout_status.go.
import type { KubeObject } from '../../kube/objects.ts';
import { KubelingError, UsageError } from '../../support/errors.ts';

/** Returns why a workload's rollout is incomplete, or undefined if it is complete. */
type RolloutCheck = (workload: KubeObject) => string | undefined;

const describeShortfall = (actual = 0, expected = 0, label: string) =>
  actual < expected ? `${actual} of ${expected} ${label}` : undefined;

const checkDeployment: RolloutCheck = ({ metadata, spec, status }) => {
  const { replicas = 0, updatedReplicas = 0, availableReplicas, conditions = [] } = status;
  const isTimedOut = ({ type, reason }: { type: string; reason?: string }) =>
    type === 'Progressing' && reason === 'ProgressDeadlineExceeded';
  if (conditions.some(isTimedOut))
    throw new KubelingError(`deployment/${metadata.name} exceeded its progress deadline.`);
  return (
    describeShortfall(updatedReplicas, spec.replicas, 'replicas are updated') ??
    (replicas > updatedReplicas ? `${replicas - updatedReplicas} old replicas remain` : undefined) ??
    describeShortfall(availableReplicas, updatedReplicas, 'updated replicas are available')
  );
};

const checkDaemonSet: RolloutCheck = ({ status }) =>
  describeShortfall(status.updatedNumberScheduled, status.desiredNumberScheduled, 'pods are updated') ??
  describeShortfall(status.numberAvailable, status.desiredNumberScheduled, 'updated pods are available');

const checkStatefulSet: RolloutCheck = ({ spec: { replicas, updateStrategy }, status }) => {
  const unready = describeShortfall(status.readyReplicas, replicas, 'pods are ready');
  if (unready) return unready;
  const { rollingUpdate } = updateStrategy;
  if (rollingUpdate)
    return describeShortfall(status.updatedReplicas, replicas - (rollingUpdate.partition ?? 0), 'pods are updated');
  return status.updateRevision === status.currentRevision ? undefined : `pods are not at ${status.updateRevision} yet`;
};

const CHECKS = new Map([
  ['Deployment', checkDeployment],
  ['DaemonSet', checkDaemonSet],
  ['StatefulSet', checkStatefulSet],
]);

/** Throws if the rollout has failed, or if the object has no rollout. */
export const describeIncompleteRollout: RolloutCheck = (workload) => {
  const { apiVersion, kind, metadata, spec, status } = workload;
  const check = apiVersion.startsWith('apps/') ? CHECKS.get(kind) : undefined;
  if (!check) {
    throw new UsageError(
      `waitForRollout takes a Deployment, StatefulSet or DaemonSet, not a ${kind}. Use waitForCondition or waitFor.`,
    );
  }
  if (spec.updateStrategy?.type === 'OnDelete')
    throw new UsageError(
      `${kind} ${metadata.name} has the update strategy OnDelete, so it has no rollout. Use waitFor.`,
    );
  const { generation = 1 } = metadata;
  if ((status?.observedGeneration ?? 0) < generation) return `its controller has not observed generation ${generation}`;
  return check(workload);
};
