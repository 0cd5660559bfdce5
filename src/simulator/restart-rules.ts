// A container's `restartPolicyRules`, as pkg/kubelet/container/helpers.go applies them.
import {
  type Container,
  type ContainerStatus,
  findContainerStatus,
  listContainers,
  type Pod,
  type PodStatus,
} from './objects.ts';

const RESTARTING_ALL = 'RestartingAllContainers';

/** Returns the action of the first rule that matches `exitCode`. */
export const findRestartAction = ({ restartPolicyRules }: Container, exitCode: number): string | undefined =>
  restartPolicyRules?.find(
    ({ exitCodes }) => exitCodes && (exitCodes.values ?? []).includes(exitCode) === (exitCodes.operator === 'In'),
  )?.action;

export const shouldRestartAllContainers = (pod: Pod, status: PodStatus): boolean =>
  listContainers(pod).some((container) => {
    const terminated = container.restartPolicyRules && findContainerStatus(status, container.name)?.state.terminated;
    return terminated && findRestartAction(container, terminated.exitCode) === 'RestartAllContainers';
  });

export const isAwaitingPodRestart = ({ state }: ContainerStatus): boolean => state.waiting?.reason === RESTARTING_ALL;

/** The status of a container that was removed, so that the pod starts again from its first init container. */
export function markAwaitingPodRestart(status: ContainerStatus, finishedAt: string): ContainerStatus {
  const { startedAt } = status.state.running ?? status.state.terminated ?? {};
  if (!startedAt && !status.lastState?.terminated) return status;
  const terminated = { exitCode: 137, reason: RESTARTING_ALL, startedAt, finishedAt };
  return {
    ...status,
    state: { waiting: { reason: RESTARTING_ALL } },
    lastState: { terminated },
    ready: false,
    started: false,
  };
}
